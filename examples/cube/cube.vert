#version 460
layout(binding = 0) uniform Scene {
    mat4 model_view;
    mat4 projection;
    vec4 light;  // its position, seen from the eye
};
layout(location = 0) in vec3 position;
layout(location = 1) in vec4 normal;
layout(location = 2) in vec2 uv;
layout(location = 0) out vec3 seen_position;
layout(location = 1) flat out vec3 seen_normal;
layout(location = 2) out vec2 coordinates;

void main() {
    vec4 seen = model_view * vec4(position, 1.0);
    gl_Position = projection * seen;
    seen_position = seen.xyz;
    seen_normal = mat3(model_view) * normal.xyz;
    coordinates = uv;
}
