#version 460
// Halves the width and the height of an image of 8-bit RGBA pixels.
layout(local_size_x = 8, local_size_y = 8) in;
layout(binding = 0) readonly buffer Source { uvec2 source[]; };
layout(binding = 1) writeonly buffer Result { uint result[]; };
layout(push_constant) uniform Settings { uint width; };  // of the result

// The mean of each pair of bytes, rounded up.
uint mean(uint a, uint b) {
    return (a | b) - ((a ^ b) >> 1 & 0x7f7f7f7f);
}

void main() {
    uvec2 at = gl_GlobalInvocationID.xy;
    uvec2 upper = source[2 * at.y * width + at.x], lower = source[(2 * at.y + 1) * width + at.x];
    result[at.y * width + at.x] = mean(mean(upper.x, upper.y), mean(lower.x, lower.y));
}
