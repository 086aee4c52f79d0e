// Turns off each path on which the backend rounds f32 operands to 16 bits, unless the user wants them.

#include <cstdlib>
#include <string_view>

char *ggshape_vulkan_setting(const char *name) {
    constexpr std::string_view keep_f32[] = {
        "GGML_VK_DISABLE_F16",
        "GGML_VK_DISABLE_COOPMAT",
        "GGML_VK_DISABLE_COOPMAT2",
        "GGML_VK_DISABLE_DOT2",
    };
    static char on[] = "1";
    for (std::string_view setting : keep_f32) {
        if (setting == name && !std::getenv("GGSHAPE_VULKAN_F16")) return on;
    }
    return std::getenv(name);
}
