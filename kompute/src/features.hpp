// The device features that Python can read and enable, by their names in the specification.
#pragma once

#include <algorithm>
#include <map>
#include <vulkan/vulkan.hpp>

namespace vkcopy {

using SharedLayout = vk::PhysicalDeviceWorkgroupMemoryExplicitLayoutFeaturesKHR;
using Features = vk::StructureChain<vk::PhysicalDeviceFeatures2, vk::PhysicalDeviceVulkan11Features,
                                    vk::PhysicalDeviceVulkan12Features, SharedLayout>;

inline std::map<std::string, vk::Bool32*> features_by_name(Features& chain) {
    auto& v10 = chain.get<vk::PhysicalDeviceFeatures2>().features;
    auto& v11 = chain.get<vk::PhysicalDeviceVulkan11Features>();
    auto& v12 = chain.get<vk::PhysicalDeviceVulkan12Features>();
    auto& shared = chain.get<SharedLayout>();
#define FEATURE(version, name) {#name, &version.name}
    return {FEATURE(v10, shaderInt16),
            FEATURE(v10, shaderInt64),
            FEATURE(v10, shaderFloat64),
            FEATURE(v10, sparseBinding),
            FEATURE(v11, storageBuffer16BitAccess),
            FEATURE(v12, storageBuffer8BitAccess),
            FEATURE(v12, shaderInt8),
            FEATURE(v12, shaderFloat16),
            FEATURE(v12, scalarBlockLayout),
            FEATURE(v12, bufferDeviceAddress),
            FEATURE(shared, workgroupMemoryExplicitLayout),
            FEATURE(shared, workgroupMemoryExplicitLayout8BitAccess),
            FEATURE(shared, workgroupMemoryExplicitLayout16BitAccess)};
#undef FEATURE
}

// An extension's structure may be in a chain only where the extension is.
inline void fit_to_extensions(Features& chain, const std::vector<std::string>& extensions) {
    const std::string name = VK_KHR_WORKGROUP_MEMORY_EXPLICIT_LAYOUT_EXTENSION_NAME;
    if (std::count(extensions.begin(), extensions.end(), name) == 0) chain.unlink<SharedLayout>();
}

}  // namespace vkcopy
