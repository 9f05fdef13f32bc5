#version 450
// How far each slot of a ring buffer lies behind its head.
layout(local_size_x = 64) in;
layout(push_constant) uniform Ring { uint head; };
layout(binding = 0) buffer Entries { uint entries[]; };

const uint MASK = 1023;

void main() {
    uint slot = entries[gl_GlobalInvocationID.x] & MASK;
    entries[gl_GlobalInvocationID.x] = (head - slot) & MASK;
}
