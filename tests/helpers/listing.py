"""A small shader and its code, written apart, for tests to seed with faults."""

from egraph_backend.nir.builder import ShaderBuilder

# out[i] = (in[i] >> 4 & 15) - i, plus the second byte of in[i] in the first 20 lanes.
CODE = """
    s_mov_b32 s3, 0xffff8000
    s_load_dwordx8 s[8:15], s[2:3], 0
    v_lshlrev_b32 v1, 2, v0
    s_waitcnt lgkmcnt(0)
    buffer_load_dword v2, v1, s[8:11], 0 offen
    s_waitcnt vmcnt(0)
    v_lshrrev_b32 v3, 4, v2
    v_and_b32 v3, 15, v3
    v_sub_u32 v3, v3, v0
    v_cmp_gt_u32 vcc, 20, v0
    s_and_saveexec_b64 s[4:5], vcc
    v_add_u32_sdwa v3, v3, v2 src1_sel:BYTE_1
    s_mov_b64 exec, s[4:5]
    buffer_store_dword v3, v1, s[12:15], 0 offen
"""


def _shader():
    b = ShaderBuilder("gfx900")
    index = b.local_index()
    offset = b.alu("ishl", index, 2)
    loaded = b.load(0, offset)
    result = b.variable(b.alu("isub", b.alu("iand", b.alu("ushr", loaded, 4), 15), index))
    with b.if_(b.alu("ult", index, 20)):
        b.assign(result, b.alu("iadd", result, b.alu("extract_u8", loaded, 1)))
    b.store(1, offset, result)
    return b.shader()


SHADER = _shader()
