"""Runs and times dispatches from given pipeline caches."""

import time
from collections.abc import Iterator, Sequence
from ctypes import byref, c_size_t, c_uint64, sizeof
from typing import Any

from attrs import field, frozen

from ..cache.container import cache_entries
from ..messages import Request
from . import structures as vk
from .commands import SUBMIT_TIMEOUT, record_work, submitted
from .descriptor_sets import Slot
from .device import Driver, DriverError
from .memory import create_buffer
from .pipelines import NOT_CACHED, UNOFFERED, Recipe, cache_data, create_cache
from .resources import Resources, Work

IDLE = "the device takes commands, but executes none"

_ROUNDS, _FEWEST_ROUNDS, _MOST_SECONDS = 40, 4, 10.0
_WARM_UP_SECONDS = 0.25
_TIMESTAMPS, _WIDE_RESULTS, _BOTTOM_OF_PIPE = 2, 0x1, 0x2000
_MARK = b"egb!"


@frozen
class CachedCode:
    cache: bytes = field(repr=False)  # if it is empty, the driver compiles the shader itself
    code: bytes = field(default=b"", repr=False)  # that the pipeline must get from it


@frozen
class Results:
    contents: dict[Slot, bytes] = field(repr=False)
    seconds: tuple[list[float], ...] = ()  # of each timed run: of the code, and then of its baseline


@frozen
class Runs:
    """A job that runs each piece of work with the code. With a baseline, the two are timed side by side."""

    request: Request
    works: Sequence[Work]
    code: CachedCode
    baseline: CachedCode | None = None
    timeout: float = SUBMIT_TIMEOUT

    def __call__(self, driver: Driver) -> list[Results]:
        has_nulls = any(each.null_descriptors for each in self.works)
        driver.create_device(self.request.robust_buffer_access, null_descriptors=has_nulls)
        recipe = Recipe(driver, self.request)
        pipelines = [load_pipeline(recipe, each) for each in (self.code, self.baseline) if each]
        results = [_Dispatcher(recipe, work, self.timeout).run(pipelines) for work in self.works]
        require_execution(driver)  # last, so that it also shows a reset that cost the results
        return results


def load_pipeline(recipe: Recipe, cached: CachedCode) -> vk.Handle:
    """The driver may compile nothing, and the cache that it then holds must still have the code."""
    cache = create_cache(recipe.driver, cached.cache)
    if not cached.cache:
        return recipe.pipeline(cache)
    pipeline = recipe.pipeline(cache, vk.FAIL_ON_PIPELINE_COMPILE_REQUIRED)
    if not any(cached.code in each.data for each in cache_entries(cache_data(recipe.driver, cache))):
        raise DriverError(NOT_CACHED)
    return pipeline


def working_device_name(driver: Driver) -> str:
    driver.create_device(False)
    require_execution(driver)
    return str(_properties(driver).deviceName.decode(errors="replace"))


def require_execution(driver: Driver) -> None:
    """The drm-shim answers every call as a GPU would, and leaves memory as it was."""
    buffer = create_buffer(driver, bytes(len(_MARK)))
    with submitted(driver) as commands:
        driver.call("vkCmdUpdateBuffer", commands, buffer.handle, c_uint64(0), c_uint64(len(_MARK)), _MARK)
    if buffer.read() != _MARK:
        raise DriverError(IDLE)


def _properties(driver: Driver) -> Any:
    properties = vk.PhysicalDeviceProperties()
    driver.call("vkGetPhysicalDeviceProperties", driver.physical, byref(properties))
    return properties


class _Dispatcher:
    def __init__(self, recipe: Recipe, work: Work, timeout: float) -> None:
        self._recipe, self._driver, self._work, self._timeout = recipe, recipe.driver, work, timeout
        self._limits = _properties(recipe.driver)
        for count, most, axis in zip(work.groups, self._limits.maxComputeWorkGroupCount, "xyz", strict=True):
            if count > most:
                raise DriverError(f"{UNOFFERED} more than {most:,} workgroups along {axis}")
        self._resources = Resources(recipe, work, device_local=True)
        self._queries = self._driver.create("QueryPool", vk.QueryPoolCreateInfo(queryType=_TIMESTAMPS, queryCount=2))

    def run(self, pipelines: Sequence[vk.Handle]) -> Results:
        """The contents are those after the first pipeline."""
        seconds = tuple(map(list, zip(*self._rounds(*pipelines), strict=True))) if pipelines[1:] else ()
        self._dispatch(pipelines[0])
        with submitted(self._driver, self._timeout) as commands:
            for each in self._resources.copies:
                each.download(commands)
        return Results({slot: buffer.read() for slot, buffer in self._resources.buffers.items()}, seconds)

    def _rounds(self, one: vk.Handle, other: vk.Handle) -> Iterator[tuple[float, float]]:
        """They take turns at going first, so that a drifting clock rate favours neither."""
        start = time.monotonic()
        while time.monotonic() - start < _WARM_UP_SECONDS:
            self._dispatch(one)
            self._dispatch(other)
        for done in range(0, _ROUNDS, 2):
            if done >= _FEWEST_ROUNDS and time.monotonic() - start > _MOST_SECONDS:
                return
            first, second, third, fourth = map(self._timed, (one, other, other, one))
            yield from ((first, second), (fourth, third))

    def _timed(self, pipeline: vk.Handle) -> float:
        self._dispatch(pipeline)
        ticks = (c_uint64 * 2)()
        into = c_size_t(sizeof(ticks)), ticks, c_uint64(sizeof(c_uint64))
        if self._driver.check("vkGetQueryPoolResults", self._driver.device, self._queries, 0, 2, *into, _WIDE_RESULTS):
            raise DriverError(IDLE)  # VK_NOT_READY, after the fence
        return float((ticks[1] - ticks[0]) * self._limits.timestampPeriod * 1e-9)

    def _dispatch(self, pipeline: vk.Handle) -> None:
        """Each starts from the launch's contents. Restoring them is a submission of its own, outside the timestamps."""
        call = self._driver.call
        with submitted(self._driver, self._timeout) as commands:
            call("vkCmdResetQueryPool", commands, self._queries, 0, 2)
            for each in self._resources.copies:
                each.upload(commands)
        with submitted(self._driver, self._timeout) as commands:
            call("vkCmdWriteTimestamp", commands, _BOTTOM_OF_PIPE, self._queries, 0)
            record_work(commands, self._recipe, self._work, self._resources, pipeline)
            call("vkCmdWriteTimestamp", commands, _BOTTOM_OF_PIPE, self._queries, 1)
