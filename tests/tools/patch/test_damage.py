"""The reader of pipeline caches, on caches that are not as RADV wrote them."""

import io
import random
import struct

import pytest

from egraph_backend import InputError
from egraph_backend.driver.cache.container import CacheReader, cache_entries, pipeline_shaders, write_entry
from egraph_backend.tools.patch.survey import chip_of, survey_cache


def surveyed(data):
    return survey_cache(CacheReader(io.BytesIO(data), "app.cache"))[0]


def rebuilt(cache, change):
    output = io.BytesIO()
    output.write(cache[:36])
    for entry in cache_entries(cache):
        write_entry(output, change(entry))
    return output.getvalue()


@pytest.fixture(scope="module", params=["radv", "new_mesa"])
def cache(request, build, requests):
    return build.application(requests, "gfx1100", request.getfixturevalue(request.param)).cache.read_bytes()


def test_every_cut_is_refused(cache):
    for size in [*range(60), *random.Random(1).sample(range(len(cache)), 200), len(cache) - 1]:
        with pytest.raises(InputError, match="cut short"):
            surveyed(cache[:size])


def test_fuzz(cache):
    """Whatever is accepted has all the shaders as they were, and each pipeline still names its own."""
    generator, shaders, refused = random.Random(2), surveyed(cache), 0
    named = [pipeline_shaders(each) for each in cache_entries(cache)]
    fields = [each.offset + 4 * word for each in cache_entries(cache) for word in range(3)] + [32]
    for _ in range(1500):
        data, at = bytearray(cache), generator.randrange(len(cache))
        match generator.randrange(5):
            case 0:
                data[at] ^= 1 << generator.randrange(8)
            case 1:
                data[at : at + 8] = generator.randbytes(8)
            case 2:
                del data[at : at + generator.choice([1, 4, 8, 64])]
            case 3:
                data[at:at] = generator.randbytes(generator.choice([1, 4, 8]))
            case _:
                word = generator.choice([0, 1, 20, 32, 2**31, 2**32 - 1, generator.randrange(4096)])
                struct.pack_into("<I", data, generator.choice(fields), word)
        try:
            assert surveyed(bytes(data)) == shaders
            assert [pipeline_shaders(each) for each in cache_entries(bytes(data))] == named
        except InputError as error:
            assert error.file == "app.cache"
            refused += 1
    assert refused > 1300


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda cache: b"DXVK" + cache, "not a Vulkan pipeline cache"),
        (lambda cache: cache[:8] + struct.pack("<I", 0x10DE) + cache[12:], "another driver: its vendor is 0x10de"),
        (lambda cache: cache[:32] + bytes(4), "the cache is empty"),
        (lambda cache: cache + bytes(8), "8 bytes follow the last of its 9 entries"),
        (lambda cache: rebuilt(cache, lambda each: each._replace(data=bytes(8) + each.data)), "another Mesa"),
        (lambda cache: cache.replace(struct.pack("<I", 0xBFB00000), bytes(4), 1), "does not have the hash"),
    ],
)
def test_each_refusal_has_its_cause(cache, change, message):
    with pytest.raises(InputError, match=message):
        surveyed(change(cache))


def test_an_unknown_device_needs_a_target(cache):
    reader = CacheReader(io.BytesIO(cache[:12] + struct.pack("<I", 0xABCD) + cache[16:]), "app.cache")
    with pytest.raises(InputError, match="1002:abcd, which is unknown; name its chip with --target"):
        chip_of(reader, None)
    assert chip_of(reader, "navi32").name == "gfx1101"
    assert chip_of(CacheReader(io.BytesIO(cache), "app.cache"), None).name == "gfx1100"
