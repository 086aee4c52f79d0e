// ggml's Vulkan backend takes its settings only from the environment, which a library must not
// change. So its look-ups come here instead.

#include <cstdlib>

char *ggshape_vulkan_setting(const char *name);
namespace std {
using ::ggshape_vulkan_setting;
}
#define getenv ggshape_vulkan_setting
