"""The HTML report, its findings, and the tables that go with it."""
