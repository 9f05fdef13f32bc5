#version 450
// Spreads the slots of a ring buffer over it, a power of two apart.
layout(local_size_x = 64) in;
layout(push_constant) uniform Ring { uint stride_log2; };
layout(binding = 0) buffer Entries { uint entries[]; };

const uint MASK = 1023;

void main() {
    uint slot = entries[gl_GlobalInvocationID.x] & MASK;
    entries[gl_GlobalInvocationID.x] = (slot << stride_log2) & MASK;
}
