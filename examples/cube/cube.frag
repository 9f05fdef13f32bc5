#version 460
layout(binding = 0) uniform Scene {
    mat4 model_view;
    mat4 projection;
    vec4 light;
};
layout(binding = 1) uniform sampler2D tiles;  // alpha says how glossy
layout(location = 0) in vec3 seen_position;
layout(location = 1) flat in vec3 seen_normal;
layout(location = 2) in vec2 coordinates;
layout(location = 0) out vec4 color;

void main() {
    vec4 surface = texture(tiles, coordinates);
    vec3 to_light = normalize(light.xyz - seen_position);
    vec3 halfway = normalize(to_light - normalize(seen_position));
    float diffuse = max(dot(seen_normal, to_light), 0.0);
    float specular = pow(max(dot(seen_normal, halfway), 0.0), 16.0);
    color = vec4(surface.rgb * (0.06 + diffuse) + 0.7 * surface.a * specular, 1.0);
}
