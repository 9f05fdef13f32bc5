#version 460
// Copies between a multisampled image and its content, which Vulkan has no command for. A workgroup takes one pixel.
#extension GL_EXT_shader_8bit_storage : require
#extension GL_EXT_shader_image_load_formatted : require
layout(local_size_x = 8) in;
layout(binding = 0) buffer Content { uint8_t bytes[]; };
layout(binding = 1) uniform uimage2DMSArray image;
layout(push_constant) uniform Push { uint texel_size, samples, downloads; };

void main() {
    uvec3 pixel = gl_WorkGroupID, count = gl_NumWorkGroups;
    uint own = gl_LocalInvocationIndex;
    if (own >= samples)
        return;
    uint first = (((pixel.z * count.y + pixel.y) * count.x + pixel.x) * samples + own) * texel_size;
    uvec4 texel = uvec4(0);
    if (downloads != 0) {
        texel = imageLoad(image, ivec3(pixel), int(own));
        for (uint i = 0; i < texel_size; i++)
            bytes[first + i] = uint8_t(texel[i / 4] >> i % 4 * 8);
    } else {
        for (uint i = 0; i < texel_size; i++)
            texel[i / 4] |= uint(bytes[first + i]) << i % 4 * 8;
        imageStore(image, ivec3(pixel), int(own), texel);
    }
}
