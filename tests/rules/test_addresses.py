from egraph_backend import ShaderBuilder
from tests.helpers.compiled import checked, instructions


def loads_at(target, offset_of):
    b = ShaderBuilder(target, push_constants=2)
    own = b.alu("ishl", b.local_index(), 2)
    b.store(1, own, b.load(0, offset_of(b, own)))
    return [line for line in instructions(checked(b.shader())) if "buffer_load" in line]


def test_a_constant_reaches_the_offset_field_through_a_shift():
    def offset_of(b, _):
        return b.alu("ishl", b.alu("iadd", b.local_index(), 5), 2)

    assert loads_at("gfx900", offset_of) == ["buffer_load_dword v, v, s, 0 offen offset:20"]


def test_a_uniform_term_goes_to_soffset_only_if_the_sum_cannot_wrap():
    def bounded(b, own):
        return b.alu("iadd", own, b.alu("iand", b.push_constant(0), 0xFC))

    def unbounded(b, own):
        return b.alu("iadd", own, b.alu("iand", b.push_constant(0), -4))

    assert loads_at("gfx1030", bounded) == ["buffer_load_dword v, v, s, s offen"]
    assert loads_at("gfx1030", unbounded) == ["buffer_load_dword v, v, s, 0 offen"]


def test_gfx7_has_no_scalar_offset_as_it_escapes_the_bounds_check():
    def uniform(b, _):
        return b.alu("iand", b.push_constant(0), 0xFC)

    assert loads_at("gfx803", uniform) == ["buffer_load_dword v, off, s, s"]
    assert loads_at("gfx704", uniform) == ["buffer_load_dword v, v, s, 0 offen"]
