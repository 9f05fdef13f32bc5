from tests.helpers.compiled import code_for


def test_four_products_of_bytes_are_a_dot_product():
    a, b, c, d = (f"imul(ibfe(a, {at}, 8), ibfe(b, {at}, 8))" for at in (0, 8, 16, 24))
    assert code_for(f"iadd(iadd(iadd({a}, {b}), {c}), {d})", "gfx1030") == "v_dot4_i32_i8 v, v, v, 0"
