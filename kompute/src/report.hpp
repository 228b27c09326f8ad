// All that Python needs to know of a device, as plain data. runtime/discovery.py judges it.
#pragma once

#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include "buffer.hpp"

namespace vkcopy {

namespace py = pybind11;

inline std::vector<std::string> names_of(const std::vector<vk::ExtensionProperties>& extensions) {
    std::vector<std::string> names;
    for (const auto& each : extensions) names.push_back(each.extensionName.data());
    return names;
}

inline void report_properties(vk::PhysicalDevice device, bool has_1_3, py::dict report) {
    vk::PhysicalDeviceVulkan13Properties v13;
    vk::PhysicalDeviceVulkan12Properties v12;
    vk::PhysicalDeviceVulkan11Properties v11;
    vk::PhysicalDeviceProperties2 properties;
    v13.maxBufferSize = 0;  // unknown before Vulkan 1.3
    v12.pNext = has_1_3 ? &v13 : nullptr;
    v11.pNext = &v12;
    properties.pNext = &v11;
    device.getProperties2(&properties);

    const vk::PhysicalDeviceLimits& limits = properties.properties.limits;
    report["driver"] = v12.driverInfo.data();
    report["device_uuid"] = py::bytes(reinterpret_cast<char*>(v11.deviceUUID.data()), VK_UUID_SIZE);
    report["driver_uuid"] = py::bytes(reinterpret_cast<char*>(v11.driverUUID.data()), VK_UUID_SIZE);
#define COPY(from, name) report[#name] = from.name
#define COPY_THREE(name) report[#name] = py::make_tuple(limits.name[0], limits.name[1], limits.name[2])
    COPY(limits, maxComputeSharedMemorySize);
    COPY(limits, maxComputeWorkGroupInvocations);
    COPY_THREE(maxComputeWorkGroupCount);
    COPY_THREE(maxComputeWorkGroupSize);
    COPY(limits, maxPushConstantsSize);
    COPY(limits, maxMemoryAllocationCount);
    COPY(limits, sparseAddressSpaceSize);
    COPY(v11, maxMemoryAllocationSize);
    COPY(v13, maxBufferSize);
    COPY(v12, shaderDenormPreserveFloat16);
    COPY(v12, shaderRoundingModeRTEFloat16);
    COPY(v12, shaderRoundingModeRTEFloat32);
    COPY(v12, shaderRoundingModeRTEFloat64);
    COPY(v12, shaderSignedZeroInfNanPreserveFloat16);
    COPY(v12, shaderSignedZeroInfNanPreserveFloat32);
    COPY(v12, shaderSignedZeroInfNanPreserveFloat64);
#undef COPY
#undef COPY_THREE
    report["denormBehaviorIndependence"] = uint32_t(v12.denormBehaviorIndependence);
    report["roundingModeIndependence"] = uint32_t(v12.roundingModeIndependence);
}

inline void report_memory(vk::PhysicalDevice device, py::dict report) {
    const auto memory = device.getMemoryProperties();
    py::list types;
    for (uint32_t i = 0; i < memory.memoryTypeCount; i++) {
        const vk::MemoryType& type = memory.memoryTypes[i];
        const uint64_t heap_bytes = memory.memoryHeaps[type.heapIndex].size;
        types.append(py::make_tuple(uint32_t(type.propertyFlags), type.heapIndex, heap_bytes));
    }
    report["memory_types"] = types;
    const auto external = device.getExternalBufferProperties({{}, Buffer::USAGE, Buffer::HANDLE});
    report["external_memory"] = uint32_t(external.externalMemoryProperties.externalMemoryFeatures);
}

inline py::dict report_of(vk::PhysicalDevice device) {
    const vk::PhysicalDeviceProperties basic = device.getProperties();
    py::dict report;
    report["name"] = basic.deviceName.data();
    report["vendor"] = basic.vendorID;
    report["type"] = uint32_t(basic.deviceType);
    report["api_version"] = basic.apiVersion;
    if (basic.apiVersion < VK_API_VERSION_1_2) return report;

    const std::vector<std::string> extensions = names_of(device.enumerateDeviceExtensionProperties());
    report["extensions"] = extensions;
    Features chain;
    fit_to_extensions(chain, extensions);
    device.getFeatures2(&chain.get<vk::PhysicalDeviceFeatures2>());
    py::list features, families;
    for (const auto& [name, present] : features_by_name(chain)) {
        if (*present) features.append(name);
    }
    for (const auto& family : device.getQueueFamilyProperties()) families.append(uint32_t(family.queueFlags));
    report["features"] = features;
    report["queue_families"] = families;
    report_properties(device, basic.apiVersion >= VK_API_VERSION_1_3, report);
    report_memory(device, report);
    return report;
}

}  // namespace vkcopy
