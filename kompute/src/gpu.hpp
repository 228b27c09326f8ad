// A Kompute manager, and the lifetime of what is made from it.
#pragma once

#include <kompute/Manager.hpp>

#include "features.hpp"

namespace vkcopy {

// Set in the child of a fork. A driver's threads do not survive one, so destroying an inherited
// object would hang or crash.
inline bool abandoned = false;

// Shares an object that keeps its parent alive, so that Python may drop them in any order.
template <typename T>
std::shared_ptr<T> owned(std::shared_ptr<T> object, std::shared_ptr<void> parent = nullptr) {
    struct Both {
        std::shared_ptr<void> parent;
        std::shared_ptr<T> object;  // declared last, so destroyed first
    };
    Both* both = new Both{parent, object};
    return {object.get(), [both](T*) { if (!abandoned) delete both; }};
}

class Gpu {
  public:
    Gpu(const std::vector<std::string>& extensions, uint32_t flags) {
        std::vector<const char*> names;
        for (const std::string& name : extensions) names.push_back(name.c_str());
        const vk::ApplicationInfo application("vkcopy", 0, "Kompute", 0, VK_API_VERSION_1_3);
        const vk::InstanceCreateInfo info(vk::InstanceCreateFlags(flags), &application, {}, names);
        manager = owned(std::make_shared<kp::Manager>(info));
    }

    void open(uint32_t index, uint32_t family, const std::vector<std::string>& extensions,
              const std::vector<std::string>& features) {
        Features chain;
        fit_to_extensions(chain, extensions);
        for (const std::string& name : features) *features_by_name(chain).at(name) = VK_TRUE;
        manager->createDevice({family}, index, extensions, &chain.get<vk::PhysicalDeviceFeatures2>());
        queue = device().getQueue(family, 0);
    }

    vk::Device device() const {
        if (!manager->getVkDevice()) throw std::runtime_error("no device is open");
        return *manager->getVkDevice();
    }

    std::shared_ptr<kp::Manager> manager;
    vk::Queue queue;
};

}  // namespace vkcopy
