"""Image instructions in many shapes, against llvm-mc and the decoder."""

from random import Random

import pytest

from egraph_backend.asm.decode import decode_at
from egraph_backend.asm.encode import bytes_and_text, encode
from egraph_backend.machine.chips import MAIN_TARGETS
from egraph_backend.machine.fitting import choose_encoding
from egraph_backend.machine.images import FIRST_ADDRESS, Dim, address_sizes, address_words, data_size, image_spec
from egraph_backend.machine.instruction import Instruction
from egraph_backend.machine.loading import load_machine
from tests.helpers.instructions import plainest
from tests.helpers.llvm import assemble_lines


def random_fields(spec, machine, random):
    traits, has_halves = spec.traits, machine.chip.gfx >= 9
    dims = (
        [Dim.D2_MSAA, Dim.D2_MSAA_ARRAY]
        if "msaa" in traits
        else list(Dim)[: 6 if "sampler" in traits or "lod" in traits else 8]
    )
    fields = {"dim": random.choice(dims), "a16": has_halves and random.random() < 0.3}
    if "atomic" in traits:
        return fields | {"dmask": random.choice([3, 15] if "cmpswap" in spec.name else [1, 3])}
    is_query = "resinfo" in traits or "get_lod" in traits
    d16 = has_halves and not is_query and random.random() < 0.3
    return fields | {
        "dmask": 1 << random.randrange(4) if "gather" in traits or "msaa" in traits else random.randrange(1, 16),
        "d16": d16,
        "tfe": "load" in traits and not (d16 and "gather" in traits) and random.random() < 0.2,
        random.choice(spec.forms[0].flags): 1,
    }


def shapes(machine):
    random = Random(machine.name)
    for name in [name for name in machine.specs if name.startswith("image_")] * 4:
        fields = random_fields(machine.specs[name], machine, random)
        words = address_words(machine.specs[name], fields["dim"], fields["a16"], machine)
        sizes = random.choice([(4 * words,), address_sizes(machine, name, words)])
        spec = image_spec(machine, name, data_size(machine.specs[name], fields), sizes, fields.get("tfe", False))
        start = plainest(spec, spec.forms[0])
        for index, operand in enumerate(start.operands[FIRST_ADDRESS:], FIRST_ADDRESS):
            start.operands[index] = operand._replace(source=operand.source._replace(start=4 * (240 - 13 * index)))
        given = {key: int(value) for key, value in fields.items() if value or key == "dim"}
        yield choose_encoding(Instruction(spec, start.results, start.operands, given), machine)


def address_registers(instruction):
    sources = [each.source for each in instruction.operands[FIRST_ADDRESS:]]
    return [each.number + word for each in sources for word in range(each.size // 4)]


@pytest.mark.parametrize("target", MAIN_TARGETS)
def test_llvm_and_the_decoder_agree_with_the_encoder(target, llvm_mc):
    machine = load_machine(target)
    instructions = list(shapes(machine))
    encoded = [bytes_and_text(each, machine, 0) for each in instructions]
    theirs = assemble_lines([text for _, text in encoded], machine)
    assert [(text, llvm) for (code, text), llvm in zip(encoded, theirs, strict=True) if code != llvm] == []
    for given, (code, text) in zip(instructions, encoded, strict=True):
        decoded, size = decode_at(code, 0, machine)
        assert (decoded.spec.name, size, encode(decoded, machine)) == (given.spec.name, given.form.size, code), text
        assert decoded.operands[:FIRST_ADDRESS] == given.operands[:FIRST_ADDRESS], text
        assert [each.target for each in decoded.results] == [each.target for each in given.results], text
        read, all_given = address_registers(decoded), address_registers(given)
        assert read == (all_given if machine.chip.gfx >= 10 else all_given[: len(read)]), text


@pytest.mark.parametrize(
    ("target", "name", "words", "sizes"),
    [
        ("gfx900", "image_sample", 2, (8,)),
        ("gfx1010", "image_sample_d", 5, (4,) * 5),
        ("gfx1010", "image_sample_d", 6, (24,)),
        ("gfx1030", "image_sample_d", 9, (4,) * 9),
        ("gfx1100", "image_sample_d", 9, (4, 4, 4, 4, 20)),
        ("gfx1201", "image_sample_d", 6, (4, 4, 4, 12)),
        ("gfx1201", "image_load_mip", 5, (4,) * 5),
    ],
)
def test_addresses_are_as_separate_as_the_chip_allows(target, name, words, sizes):
    machine = load_machine(target)
    assert address_sizes(machine, name, words) == sizes
    if len(sizes) < words:
        with pytest.raises(ValueError, match="cannot have addresses"):
            image_spec(machine, name, 4, (4,) * words)


@pytest.mark.parametrize("fields", [{"dmask": 3}, {"dmask": 1, "dim": Dim.D2}, {"dmask": 1, "tfe": 1}])
def test_fields_that_need_more_registers_than_the_shape_has_are_refused(fields):
    machine = load_machine("gfx1030")
    instruction = plainest(machine.specs["image_sample"], machine.specs["image_sample"].forms[0])
    instruction.fields = fields
    with pytest.raises(ValueError, match="not fit"):
        encode(instruction, machine)
