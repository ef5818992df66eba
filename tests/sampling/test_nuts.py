from bayesprov.sampling.draws import Request
from bayesprov.sampling.nuts import affordable_lengths


def test_runs_stop_doubling_before_both_copies_of_the_effects_pass_four_gigabytes():
    request = Request.of(seed=1, chains=4, draws=None, progress=False)
    assert affordable_lengths(request, 0)[-1] == 32_000
    assert affordable_lengths(request, 15_000) == [1000, 2000]
    assert affordable_lengths(request, 10**6) == [1000]
