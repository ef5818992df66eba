"""The report card that both provider fits share: flags, ranks, tiers and reliability."""
