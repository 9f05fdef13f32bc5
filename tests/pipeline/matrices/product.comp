#version 450
// D = A B + C, where A and B are `steps` tiles of 16 x 16 each. The macros give the types.
#extension GL_KHR_cooperative_matrix : require
#extension GL_KHR_memory_scope_semantics : require
#extension GL_EXT_shader_explicit_arithmetic_types : require
#ifdef BFLOAT
#extension GL_EXT_bfloat16 : require
#endif
#ifdef FLOAT8
#extension GL_EXT_float_e4m3 : require
#extension GL_EXT_float_e5m2 : require
#endif
#ifndef FLAGS
#define FLAGS 0
#endif

layout(local_size_x = WAVE) in;
layout(binding = 0) readonly buffer First { A first[]; };
layout(binding = 1) readonly buffer Second { B second[]; };
layout(binding = 2) readonly buffer Addend { C addend[]; };
layout(binding = 3) writeonly buffer Result { C result[]; };
layout(push_constant) uniform Sizes { uint steps; };

void main() {
    coopmat<A, gl_ScopeSubgroup, 16, 16, gl_MatrixUseA> a;
    coopmat<B, gl_ScopeSubgroup, 16, 16, gl_MatrixUseB> b;
    coopmat<C, gl_ScopeSubgroup, 16, 16, gl_MatrixUseAccumulator> c;
    coopMatLoad(c, addend, 0, 16, gl_CooperativeMatrixLayoutRowMajor);
    for (uint i = 0; i < steps; i++) {
        coopMatLoad(a, first, 256 * i, 16, gl_CooperativeMatrixLayoutRowMajor);
        coopMatLoad(b, second, 256 * i, 16, gl_CooperativeMatrixLayoutRowMajor);
        c = coopMatMulAdd(a, b, c, FLAGS);
    }
    coopMatStore(c, result, 0, 16, gl_CooperativeMatrixLayoutRowMajor);
}
