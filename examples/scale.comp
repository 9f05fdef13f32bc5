#version 460
// Scales four 8-bit channels by a gain in 1/256ths, and takes off a black level. Nothing wraps.
layout(local_size_x = 64) in;
layout(binding = 0) readonly buffer Source { uint source[]; };
layout(binding = 1) writeonly buffer Result { uint result[]; };
layout(push_constant) uniform Settings { uint count, gain, black; };

uint adjust(uint channel) {
    uint scaled = channel * (gain & 0xffff) >> 8;
    return min(scaled > black ? scaled - black : 0, 255);
}

void main() {
    uint index = gl_GlobalInvocationID.x;
    if (index >= count)
        return;
    uint pixel = source[index], adjusted = 0;
    for (int shift = 0; shift < 32; shift += 8)
        adjusted |= adjust(pixel >> shift & 255) << shift;
    result[index] = adjusted;
}
