from tests.helpers.compiled import code_for


def test_selects_and_negations_go_onto_operands():
    expression = "fmul_2x16(pack_32_2x16_split(unpack_32_2x16_split_y(a), unpack_32_2x16_split_x(a)), fneg_2x16(b))"
    assert code_for(expression, "gfx900") == (
        "v_pk_mul_f16 v, v, v op_sel:[0,1] op_sel_hi:[1,0] neg_lo:[1,0] neg_hi:[1,0]"
    )
    assert code_for("iadd_2x16(pack_32_2x16_split(a, a), b)", "gfx1030") == ("v_pk_add_u16 v, v, v op_sel_hi:[0,1]")
    assert code_for("fadd_2x16(fabs_2x16(a), b)", "gfx900") == "v_and_b32 v, 0x7fff7fff, v; v_pk_add_f16 v, v, v"


def test_half_of_a_negated_pair_takes_the_modifier():
    assert code_for("fexp2(unpack_32_2x16_split_x(fneg_2x16(a)))", "gfx1030") == "v_exp_f16 v, -v"


def test_a_factor_of_minus_one_for_one_half_is_a_modifier():
    assert code_for("fadd_2x16(fmul_2x16(a, 0x3c00bc00), b)", "gfx900", exact=True).startswith("v_pk_add_f16")
