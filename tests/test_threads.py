import threading

import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from radarc import threads
from radarc.formats.tflite.writer import write_tflite
from radarc.ir.graph import Graph, Node, Tensor
from radarc.ops import Conv, LeakyRelu
from radarc.quantize.quantizer import Quantizer
from radarc.quantize.recipe import Recipe


@pytest.fixture(autouse=True)
def several(monkeypatch):
    """The other tests run with one."""
    monkeypatch.setattr(threads, "THREADS", 3)


def test_results_keep_their_order_when_the_first_ends_last():
    later_ran = threading.Event()

    def work(number):
        assert later_ran.wait(60) if number == 0 else later_ran.set() is None
        return number

    assert list(threads.side_by_side(work, range(20))) == list(range(20))


def test_an_error_stops_the_work_and_restores_blas():
    started = []

    def work(number):
        started.append(number)
        return 1 / number

    with threadpool_limits(2):
        before = threadpool_info()
        with pytest.raises(ZeroDivisionError):
            list(threads.side_by_side(work, range(100)))
        assert threadpool_info() == before
    assert len(started) < 10


def test_the_number_of_threads_changes_no_bit(monkeypatch):
    rng, source = np.random.default_rng(0), Tensor("x", (1, 32, 32, 8))

    def conv(name, tensor):
        weights, bias = (rng.normal(size=shape).astype(np.float32) for shape in ((8, 3, 3, 8), 8))
        return Node.of(Conv(weights, bias, padding=(1, 1), size=(32, 32)), name, tensor)

    first = conv("first", source)
    bent = Node.of(LeakyRelu(0.2), "bent", first.output)
    last = conv("last", bent.output)
    graph = Graph((source,), (first, bent, last), (last.output,))
    samples = {"x": rng.normal(size=(130, 32, 32, 8)).astype(np.float32)}
    recipe = Recipe(equalize=True, ranges="least-error", rounding="compensated")

    def results():
        integer = Quantizer(graph, samples, {}).integer(recipe)
        return write_tflite(integer, ""), graph.predict(samples)["last"].tobytes()

    with_several = results()
    monkeypatch.setattr(threads, "THREADS", 1)
    assert results() == with_several
