import pytest
import torch

from pcc_ensemble_ros import cores


@pytest.fixture
def eight_threads():
    before = torch.get_num_threads()
    torch.set_num_threads(8)
    yield
    torch.set_num_threads(before)


def test_torch_keeps_to_the_free_cores_and_gets_its_threads_back(monkeypatch, eight_threads):
    clock = others = 0.0
    monkeypatch.setattr(cores, "monotonic", lambda: clock)
    monkeypatch.setattr(cores, "_cores_and_others_seconds", lambda: (8, others))
    free = cores.FreeCores()
    for load, expected in (0.1, 8), (1, 4), (5.5, 2), (8, 1), (0, 8):
        clock, others = clock + 2, others + 2 * load
        with free.only():
            assert torch.get_num_threads() == expected
        assert torch.get_num_threads() == 8


def test_our_own_work_is_not_taken_for_that_of_others(monkeypatch):
    count, before = cores._cores_and_others_seconds()
    spent = cores.process_time() + 1e6
    monkeypatch.setattr(cores, "process_time", lambda: spent)
    assert count >= 1
    assert cores._cores_and_others_seconds()[1] == pytest.approx(before - 1e6, abs=1e3)
