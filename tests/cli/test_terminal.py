import pytest

from foldline.cli import terminal


@pytest.mark.parametrize(
    ("counts", "said"),
    [
        ({}, "60 s"),
        ({0: 0, 58: 5, 59: 10}, "10/40 in 60 s, about 3 min left"),
        ({30: 30}, "30/40 in 60 s, about 20 s left"),
        ({0: 25, 40: 35}, "35/40 in 60 s, about 30 s left"),
        ({0: 0, 35: 1, 60: 31}, "31/40 in 60 s, about 7.5 s left"),
        ({0: 25}, "25/40 in 60 s"),
        ({0: 0, 59: 1}, "1/40 in 60 s"),
        ({0: 0, 60: 40}, "40/40 in 60 s"),
    ],
)
def test_the_time_left_is_from_this_commands_own_mean_speed(counts, said, monkeypatch):
    clock = [0]
    monkeypatch.setattr(terminal, "monotonic", lambda: clock[0])
    count = terminal._Count()
    for clock[0], done in counts.items():
        count.update(done, 40)
    clock[0] = 60

    assert str(count) == said
