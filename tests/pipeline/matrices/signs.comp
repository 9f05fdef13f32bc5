#version 450
// Negated and constant operands, and one product as an operand of the next.
#extension GL_KHR_cooperative_matrix : require
#extension GL_KHR_memory_scope_semantics : require
#extension GL_EXT_shader_explicit_arithmetic_types : require

layout(local_size_x = WAVE) in;
layout(binding = 0) readonly buffer First { float16_t first[]; };
layout(binding = 1) readonly buffer Second { float16_t second[]; };
layout(binding = 2) readonly buffer Addend { float addend[]; };
layout(binding = 3) writeonly buffer Result { float result[]; };
#define Accumulator coopmat<float, gl_ScopeSubgroup, 16, 16, gl_MatrixUseAccumulator>

void main() {
    coopmat<float16_t, gl_ScopeSubgroup, 16, 16, gl_MatrixUseA> a;
    coopmat<float16_t, gl_ScopeSubgroup, 16, 16, gl_MatrixUseB> b;
    Accumulator c;
    coopMatLoad(a, first, 0, 16, gl_CooperativeMatrixLayoutRowMajor);
    coopMatLoad(b, second, 0, 16, gl_CooperativeMatrixLayoutRowMajor);
    coopMatLoad(c, addend, 0, 16, gl_CooperativeMatrixLayoutRowMajor);
    Accumulator d = coopMatMulAdd(-a, b, -c) + coopMatMulAdd(a, b, Accumulator(2.0)) * 3.0 + c;
    d = coopMatMulAdd(a, b, coopMatMulAdd(a, b, Accumulator(0.0)) + d);
    coopMatStore(d, result, 0, 16, gl_CooperativeMatrixLayoutRowMajor);
}
