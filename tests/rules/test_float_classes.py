from tests.helpers.compiled import code_for


def test_isinf_and_isnan_are_one_test():
    assert code_for("ieq(fabs(a), 0x7f800000)", "gfx1030") == "v_cmp_class_f32 s, v, 0x204"
    assert code_for("iand(ine(fabs(a), 0x7f800000), feq(a, a))", "gfx1030") == "v_cmp_class_f32 s, v, 0x1f8"
    assert code_for("iand(feq(a, a), feq(b, b))", "gfx1030") == "v_cmp_o_f32 s, v, v"


def test_tests_of_sign_and_kind_share_one_instruction():
    culled = "iand(ior(bcsel(ieq(flt(0.0, a@32), f@1), p@1, q@1), feq(a, 0.0)), flt(fabs(a), inf))"
    code = code_for(culled, "gfx1030", uniform="f,p,q")
    assert [each for each in code.split("; ") if each.startswith("v_")] == ["v_cmp_class_f32 s, v, s"]
