#version 460
// Mixes two images of 8-bit RGBA pixels, half and half.
layout(local_size_x = 64) in;
layout(binding = 0) readonly buffer First { uint first[]; };
layout(binding = 1) readonly buffer Second { uint second[]; };
layout(binding = 2) writeonly buffer Result { uint result[]; };

// The mean of each pair of bytes, rounded up. The mask keeps a byte's lowest bit out of the byte below.
uint mean(uint a, uint b) {
    return (a | b) - ((a ^ b) >> 1 & 0x7f7f7f7f);
}

void main() {
    uint index = gl_GlobalInvocationID.x;
    result[index] = mean(first[index], second[index]);
}
