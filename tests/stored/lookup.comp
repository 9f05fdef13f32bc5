#version 450
layout(local_size_x = 4, local_size_y = 2) in;
layout(set = 0, binding = 0) readonly buffer Keys { uint keys[]; } sources[2];
layout(set = 1, binding = 3) writeonly buffer Found { uint found[]; };
layout(push_constant) uniform Settings { uint bias; };
shared uint mirror[8];

const uint squares[32] = {0, 1, 4, 9, 16, 25, 36, 49, 64, 81, 100, 121, 144, 169, 196, 225, 256, 289, 324, 361, 400,
                          441, 484, 529, 576, 625, 676, 729, 784, 841, 900, 961};

void main() {
    uint lane = gl_LocalInvocationIndex, index = 8 * gl_WorkGroupID.x + lane;
    mirror[lane] = squares[(sources[0].keys[index] + sources[1].keys[index]) & 31];
    barrier();
    found[index] = mirror[7 - lane] + bias;
}
