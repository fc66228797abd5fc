import weakref

import numpy as np
import pytest
import torch

from pcc_ensemble_ros.errors import InputError
from pcc_ensemble_ros.out_of_memory import within_memory

TOO_MANY_BYTES = 2**60


def fill_the_gpu():
    raise torch.OutOfMemoryError


@pytest.mark.parametrize(
    ("allocate", "device"),
    [
        (lambda: np.empty(TOO_MANY_BYTES, np.uint8), "computer"),
        (lambda: torch.empty(TOO_MANY_BYTES, dtype=torch.uint8), "computer"),
        (fill_the_gpu, "GPU"),
    ],
)
def test_each_allocator_s_failure_is_named_and_the_work_s_arrays_are_freed(allocate, device):
    taken = []

    def work():
        array = np.ones(10)
        taken.append(weakref.ref(array))
        allocate()

    with pytest.raises(InputError, match=f"the {device} ran out of memory") as still_held:
        within_memory(work)
    assert still_held.value and taken[0]() is None


def test_another_fault_is_not_blamed_on_memory():
    with pytest.raises(RuntimeError, match="size"):
        within_memory(lambda: torch.ones(2) + torch.ones(3))
