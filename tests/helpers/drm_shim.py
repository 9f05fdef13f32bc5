"""An ordinary Vulkan application, and a record of what its RADV hands to the drm-shim. This runs in that process."""

import ctypes
import mmap
import struct
from ctypes import c_int, c_long, c_size_t, c_ulong, c_void_p
from pathlib import Path
from typing import NamedTuple

from egraph_backend.driver.vulkan.commands import record_work, submitted
from egraph_backend.driver.vulkan.pipelines import Recipe, cache_data, create_cache
from egraph_backend.driver.vulkan.resources import Resources
from egraph_backend.driver.vulkan.runs import load_pipeline
from egraph_backend.driver.vulkan.structures import FAIL_ON_PIPELINE_COMPILE_REQUIRED

GEM_MMAP, CS, GEM_VA = 0xC0086441, 0x6444, 0x6448  # amdgpu_drm.h; the last two without their sizes
VA_MAP, CHUNK_IB = 1, 1
LARGEST_BUFFER = 4 << 20  # larger ones are rings, which hold nothing yet
IOCTL = ctypes.CFUNCTYPE(c_int, c_int, c_ulong, c_void_p, use_errno=True)


class Submission(NamedTuple):
    command_buffers: list  # the address and the size of each
    memory: dict  # by address: the size, and the content without the zeros at its end
    addresses: dict  # of the application's buffers, by slot


def unpacked(layout, address):
    return struct.unpack(layout, ctypes.string_at(address, struct.calcsize(layout)))


class Recorder:
    """Takes the place of `ioctl` in RADV's and libdrm's tables of imports, as a preloaded library would."""

    def __init__(self):
        self.libc, self.mappings, self.submissions = ctypes.CDLL(None), {}, []
        self.libc.mmap.restype = c_void_p
        self.libc.mmap.argtypes = [c_void_p, c_size_t, c_int, c_int, c_int, c_long]
        real, self.hook = ctypes.cast(self.libc.ioctl, c_void_p).value, IOCTL(self.ioctl)
        self.next = IOCTL(real)
        for line in Path("/proc/self/maps").read_text().splitlines():
            span, rights, *_, file = line.split()
            if rights in ("r--p", "rw-p") and Path(file).name.startswith(("libvulkan_radeon", "libdrm")):
                start, end = (int(each, 16) for each in span.split("-"))
                content, position = ctypes.string_at(start, end - start), -1
                while (position := content.find(struct.pack("<Q", real), position + 1)) >= 0:
                    page = c_void_p(start + position & -mmap.PAGESIZE)
                    self.libc.mprotect(page, c_size_t(mmap.PAGESIZE), mmap.PROT_READ | mmap.PROT_WRITE)
                    c_void_p.from_address(start + position).value = ctypes.cast(self.hook, c_void_p).value

    def ioctl(self, descriptor, request, argument):
        if request & 0xFFFF == GEM_VA:
            handle, _, operation, _, address, _, size = unpacked("<4I3Q", argument)
            if operation == VA_MAP:
                self.mappings.setdefault(handle, (address, size))  # a second mapping is only a page of padding
            else:
                self.mappings.pop(handle, None)
        elif request & 0xFFFF == CS:
            _, _, count, _, chunks = unpacked("<4IQ", argument)
            listed = [unpacked("<2IQ", each) for each in unpacked(f"<{count}Q", chunks)]
            commands = [unpacked("<8xQI", data) for kind, _, data in listed if kind == CHUNK_IB]
            memory = {at: (size, self.read(descriptor, each, size)) for each, (at, size) in self.mappings.items()}
            self.submissions.append((commands, memory))
        return self.next(descriptor, request, argument)

    def read(self, descriptor, handle, size):
        offset = ctypes.c_uint64(handle)
        if not handle or size > LARGEST_BUFFER or self.next(descriptor, GEM_MMAP, ctypes.addressof(offset)):
            return b""
        length = size - mmap.PAGESIZE + 1  # the shim holds it against the size before that was rounded up
        mapped = self.libc.mmap(None, length, mmap.PROT_READ, mmap.MAP_SHARED, descriptor, offset.value)
        if mapped == c_void_p(-1).value:
            return b""
        content = ctypes.string_at(mapped, size).rstrip(b"\0")
        self.libc.munmap(c_void_p(mapped), c_size_t(length))
        return content


def run_application(driver, jobs, cache):
    """Loads the cache, submits each request with its work, and saves the cache again. It may compile nothing."""
    recorder, submissions = Recorder(), []
    driver.create_device(False)
    handle = create_cache(driver, cache)
    for request, work in jobs:
        recipe = Recipe(driver, request)
        pipeline, resources = recipe.pipeline(handle, FAIL_ON_PIPELINE_COMPILE_REQUIRED), Resources(recipe, work)
        with submitted(driver) as commands:
            record_work(commands, recipe, work, resources, pipeline)
        addresses = {at: each.device_address for at, each in resources.buffers.items()}
        submissions.append(Submission(*recorder.submissions[-1], addresses))
    return submissions, cache_data(driver, handle)


def dispatch_each(driver, request, work, codes):
    """With pipelines that are loaded as `egb run --device` does it, and exist side by side."""
    recorder = Recorder()
    driver.create_device(False)
    recipe = Recipe(driver, request)
    resources, submissions = Resources(recipe, work), []
    for pipeline in [load_pipeline(recipe, each) for each in codes]:
        with submitted(driver) as commands:
            record_work(commands, recipe, work, resources, pipeline)
        submissions.append(Submission(*recorder.submissions[-1], {}))
    return submissions
