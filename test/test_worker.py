import queue
import threading

from pcc_ensemble_ros.ros.worker import NewestOnly


def test_items_that_arrive_during_work_give_way_to_the_newest():
    started, release = queue.Queue(), threading.Event()
    worker = NewestOnly()

    def work(item):
        started.put(item)
        release.wait(10)

    worker.offer(work, 0)
    assert started.get(timeout=10) == 0
    for item in 1, 2, 3:
        worker.offer(work, item)
    release.set()
    assert started.get(timeout=10) == 3
    worker.stop()
    assert started.empty()
