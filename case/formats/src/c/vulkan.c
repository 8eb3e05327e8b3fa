#include <stddef.h>
#include <vulkan/vulkan.h>

#define CALL(function, ...)                          \
    do {                                             \
        VkResult result = function(__VA_ARGS__);     \
        if (result != VK_SUCCESS)                    \
            fail(#function " failed", result);       \
    } while (0)
#define S(name) .sType = VK_STRUCTURE_TYPE_##name

// A feature structure is a header and a row of booleans. As data, it may be newer than the Vulkan headers.
typedef struct {
    uint32_t type;         // 0 for an extension without features
    uint32_t core;         // the minor version of Vulkan 1 that has it, or 0
    const char *extension; // what brings it otherwise
    const char *names[56]; // the features to turn on
    struct {
        VkStructureType sType;
        void *pNext;
        VkBool32 on[56];
    } booleans;
} Features;

VkPhysicalDevice physical;
VkPhysicalDeviceLimits limits;
VkPhysicalDeviceSubgroupSizeControlProperties sizes = {S(PHYSICAL_DEVICE_SUBGROUP_SIZE_CONTROL_PROPERTIES)};
uint32_t usual_subgroup_size, subgroup_size;
bool subgroup_size_matters, can_draw;
VkDevice device;
VkQueue queue;
VkCommandBuffer commands;

// The first device whose name holds `wanted`. Returns its minor version.
uint32_t choose_device(const char *wanted) {
    VkInstance instance;
    VkApplicationInfo application = {S(APPLICATION_INFO), .apiVersion = VK_API_VERSION_1_3};
    CALL(vkCreateInstance, &(VkInstanceCreateInfo){S(INSTANCE_CREATE_INFO), .pApplicationInfo = &application}, NULL, &instance);
    VkPhysicalDevice all[64];
    uint32_t count = COUNT(all);
    CALL(vkEnumeratePhysicalDevices, instance, &count, all);
    for (uint32_t i = 0; i < count; i++) {
        VkPhysicalDeviceProperties properties;
        vkGetPhysicalDeviceProperties(all[i], &properties);
        if (strstr(properties.deviceName, wanted)) {
            printf("Device: %s\n", properties.deviceName);
            physical = all[i];
            limits = properties.limits;
            return VK_API_VERSION_MINOR(properties.apiVersion);
        }
    }
    fail("no Vulkan device has that name", count);
    return 0;
}

void query(void *properties) {
    vkGetPhysicalDeviceProperties2(physical, &(VkPhysicalDeviceProperties2){S(PHYSICAL_DEVICE_PROPERTIES_2), .pNext = properties});
}

void offer_properties(uint32_t minor) {
    VkPhysicalDeviceSubgroupProperties subgroups = {S(PHYSICAL_DEVICE_SUBGROUP_PROPERTIES)};
    query(&subgroups);
    subgroup_size = usual_subgroup_size = subgroups.subgroupSize;
    const char *operations[] = {"subgroupBasic", "subgroupVote", "subgroupArithmetic", "subgroupBallot",
                                "subgroupShuffle", "subgroupShuffleRelative", "subgroupClustered", "subgroupQuad"};
    for (size_t bit = 0; bit < COUNT(operations); bit++)
        offer(operations[bit], subgroups.supportedOperations >> bit & 1);
    offer("subgroupOperationsInFragmentStage", subgroups.supportedStages & VK_SHADER_STAGE_FRAGMENT_BIT);
    if (has("subgroupSizeControl"))
        query(&sizes);
    if (minor < 2)
        return;
    VkPhysicalDeviceFloatControlsProperties floats = {S(PHYSICAL_DEVICE_FLOAT_CONTROLS_PROPERTIES)};
    query(&floats);
#define WIDTHS(name) offer(#name "16", floats.name##16), offer(#name "32", floats.name##32), offer(#name "64", floats.name##64)
    WIDTHS(shaderDenormPreserveFloat), WIDTHS(shaderDenormFlushToZeroFloat), WIDTHS(shaderSignedZeroInfNanPreserveFloat);
    WIDTHS(shaderRoundingModeRTEFloat), WIDTHS(shaderRoundingModeRTZFloat);
#define INDEPENDENCE(name)                                                          \
    offer(#name "/32", floats.name != VK_SHADER_FLOAT_CONTROLS_INDEPENDENCE_NONE), \
        offer(#name "/all", floats.name == VK_SHADER_FLOAT_CONTROLS_INDEPENDENCE_ALL)
    INDEPENDENCE(denormBehaviorIndependence), INDEPENDENCE(roundingModeIndependence);
}

// Turns on each named feature that the device has. The first of `features` is VkPhysicalDeviceFeatures2.
void open_device(const char *wanted, Features *features, size_t count) {
    uint32_t minor = choose_device(wanted);
    need_that(minor >= 1, "Vulkan 1.1");
    offer("VK_VERSION_1_1", true), offer("VK_VERSION_1_2", minor >= 2), offer("VK_VERSION_1_3", minor >= 3);

    static VkExtensionProperties known[2048];
    const char *extensions[128];
    uint32_t known_count = COUNT(known), extension_count = 0;
    CALL(vkEnumerateDeviceExtensionProperties, physical, NULL, &known_count, known);
    void *chain = NULL;
    for (Features *row = features + count; row-- > features;) {
        bool is_core = row->core && row->core <= minor, is_extension = false;
        for (uint32_t i = 0; i < known_count && !is_core && row->extension && minor >= 2; i++)
            is_extension |= !strcmp(known[i].extensionName, row->extension);
        if (is_extension)
            offer(extensions[extension_count++] = row->extension, true);
        if (row->type && (is_core || is_extension)) {
            row->booleans.sType = (VkStructureType)row->type;
            row->booleans.pNext = chain;
            chain = &row->booleans;
        }
    }
    vkGetPhysicalDeviceFeatures2(physical, chain);
    for (Features *row = features; row < features + count; row++)
        for (size_t i = 0; i < COUNT(row->names); i++)
            offer(row->names[i], row->booleans.on[i] &= row->names[i] != NULL);
    offer_properties(minor);

    VkQueueFamilyProperties families[64];
    uint32_t family_count = COUNT(families), family = UINT32_MAX;
    vkGetPhysicalDeviceQueueFamilyProperties(physical, &family_count, families);
    for (uint32_t i = 0; i < family_count && !can_draw; i++) {
        if (families[i].queueFlags & VK_QUEUE_COMPUTE_BIT) {
            family = i;
            can_draw = families[i].queueFlags & VK_QUEUE_GRAPHICS_BIT;
        }
    }
    need_that(family != UINT32_MAX, "a compute queue");
    VkDeviceQueueCreateInfo queues = {S(DEVICE_QUEUE_CREATE_INFO), .queueFamilyIndex = family, .queueCount = 1, .pQueuePriorities = &(float){1}};
    CALL(vkCreateDevice, physical, &(VkDeviceCreateInfo){S(DEVICE_CREATE_INFO), .pNext = chain, .queueCreateInfoCount = 1,
        .pQueueCreateInfos = &queues, .enabledExtensionCount = extension_count, .ppEnabledExtensionNames = extensions}, NULL, &device);
    vkGetDeviceQueue(device, family, 0, &queue);
    VkCommandPool pool;
    CALL(vkCreateCommandPool, device, &(VkCommandPoolCreateInfo){S(COMMAND_POOL_CREATE_INFO),
        .flags = VK_COMMAND_POOL_CREATE_RESET_COMMAND_BUFFER_BIT, .queueFamilyIndex = family}, NULL, &pool);
    CALL(vkAllocateCommandBuffers, device, &(VkCommandBufferAllocateInfo){S(COMMAND_BUFFER_ALLOCATE_INFO),
        .commandPool = pool, .commandBufferCount = 1}, &commands);
}

// Takes the device's usual size if the test allows it, and otherwise one that pipelines can be pinned to.
void need_subgroup_size(const char *what, const uint32_t *allowed, size_t count) {
    subgroup_size_matters = true;
    subgroup_size = 0;
    for (size_t i = 0; i < count && subgroup_size != usual_subgroup_size; i++)
        if (allowed[i] == usual_subgroup_size || (sizes.minSubgroupSize <= allowed[i] && allowed[i] <= sizes.maxSubgroupSize))
            subgroup_size = allowed[i];
    need_that(subgroup_size, what);
}

void need_format(VkFormat format, VkFormatFeatureFlags of_images, VkFormatFeatureFlags of_buffers, const char *what) {
    VkFormatProperties properties;
    vkGetPhysicalDeviceFormatProperties(physical, format, &properties);
    need_that(!(of_images & ~properties.optimalTilingFeatures) && !(of_buffers & ~properties.bufferFeatures), what);
}

// Between steps, the content of an image lives in `bytes` too.
typedef struct {
    uint8_t *bytes;
    VkBuffer buffer;
    VkImage image;
    VkImageCreateInfo shape;
    VkImageViewType view_type;
    VkImageAspectFlags aspect;
    uint32_t texel_size;
    VkSampler sampler;
} Resource;

VkDeviceMemory allocate(VkMemoryRequirements wanted, VkMemoryPropertyFlags flags) {
    VkPhysicalDeviceMemoryProperties kinds;
    vkGetPhysicalDeviceMemoryProperties(physical, &kinds);
    uint32_t kind = 0;
    while (kind < kinds.memoryTypeCount && (!(wanted.memoryTypeBits >> kind & 1) || flags & ~kinds.memoryTypes[kind].propertyFlags))
        kind++;
    VkDeviceMemory memory;
    CALL(vkAllocateMemory, device, &(VkMemoryAllocateInfo){S(MEMORY_ALLOCATE_INFO), .allocationSize = wanted.size, .memoryTypeIndex = kind}, NULL, &memory);
    return memory;
}

Resource buffer(const void *data, size_t size) {
    Resource made = {0};
    CALL(vkCreateBuffer, device, &(VkBufferCreateInfo){S(BUFFER_CREATE_INFO), .size = size,
        .usage = VK_BUFFER_USAGE_TRANSFER_SRC_BIT | VK_BUFFER_USAGE_TRANSFER_DST_BIT | VK_BUFFER_USAGE_UNIFORM_BUFFER_BIT |
                 VK_BUFFER_USAGE_STORAGE_BUFFER_BIT | VK_BUFFER_USAGE_UNIFORM_TEXEL_BUFFER_BIT | VK_BUFFER_USAGE_STORAGE_TEXEL_BUFFER_BIT},
        NULL, &made.buffer);
    VkMemoryRequirements wanted;
    vkGetBufferMemoryRequirements(device, made.buffer, &wanted);
    VkDeviceMemory memory = allocate(wanted, VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT);
    CALL(vkBindBufferMemory, device, made.buffer, memory, 0);
    void *mapped;
    CALL(vkMapMemory, device, memory, 0, VK_WHOLE_SIZE, 0, &mapped);
    made.bytes = memcpy(mapped, data, size);
    return made;
}

Resource image(const void *data, size_t size, uint32_t texel_size, VkImageViewType view_type, VkImageCreateInfo shape) {
    Resource made = buffer(data, size);
    shape.sType = VK_STRUCTURE_TYPE_IMAGE_CREATE_INFO;
    shape.samples = VK_SAMPLE_COUNT_1_BIT;
    shape.usage |= VK_IMAGE_USAGE_TRANSFER_SRC_BIT | VK_IMAGE_USAGE_TRANSFER_DST_BIT;
    VkImageFormatProperties most;
    need_that(!vkGetPhysicalDeviceImageFormatProperties(physical, shape.format, shape.imageType, shape.tiling, shape.usage, 0, &most) &&
                  shape.extent.width <= most.maxExtent.width && shape.extent.height <= most.maxExtent.height &&
                  shape.extent.depth <= most.maxExtent.depth && shape.arrayLayers <= most.maxArrayLayers,
              "an image of a format or size that the device lacks");
    CALL(vkCreateImage, device, &shape, NULL, &made.image);
    VkMemoryRequirements wanted;
    vkGetImageMemoryRequirements(device, made.image, &wanted);
    CALL(vkBindImageMemory, device, made.image, allocate(wanted, 0), 0);
    bool is_depth = shape.format == VK_FORMAT_D16_UNORM || shape.format == VK_FORMAT_D32_SFLOAT;
    made.aspect = is_depth ? VK_IMAGE_ASPECT_DEPTH_BIT : VK_IMAGE_ASPECT_COLOR_BIT;
    made.shape = shape, made.view_type = view_type, made.texel_size = texel_size;
    return made;
}

Resource sampler(VkSamplerCreateInfo settings) {
    Resource made = {0};
    settings.sType = VK_STRUCTURE_TYPE_SAMPLER_CREATE_INFO;
    CALL(vkCreateSampler, device, &settings, NULL, &made.sampler);
    return made;
}

VkImageView view(const Resource *of, VkImageViewType type, uint32_t levels, uint32_t layers) {
    VkImageView made;
    CALL(vkCreateImageView, device, &(VkImageViewCreateInfo){S(IMAGE_VIEW_CREATE_INFO), .image = of->image, .viewType = type,
        .format = of->shape.format, .subresourceRange = {of->aspect, 0, levels, 0, layers}}, NULL, &made);
    return made;
}

void barrier(void) {
    VkMemoryBarrier all = {S(MEMORY_BARRIER), .srcAccessMask = VK_ACCESS_MEMORY_WRITE_BIT,
                           .dstAccessMask = VK_ACCESS_MEMORY_READ_BIT | VK_ACCESS_MEMORY_WRITE_BIT | VK_ACCESS_HOST_READ_BIT};
    vkCmdPipelineBarrier(commands, VK_PIPELINE_STAGE_ALL_COMMANDS_BIT, VK_PIPELINE_STAGE_ALL_COMMANDS_BIT | VK_PIPELINE_STAGE_HOST_BIT,
                         0, 1, &all, 0, NULL, 0, NULL);
}

// Copies every level between an image and its bytes.
void transfer(const Resource *of, bool upload) {
    if (!of || !of->image)
        return;
    VkImageMemoryBarrier layout = {S(IMAGE_MEMORY_BARRIER), .dstAccessMask = VK_ACCESS_TRANSFER_WRITE_BIT, .newLayout = VK_IMAGE_LAYOUT_GENERAL,
        .srcQueueFamilyIndex = VK_QUEUE_FAMILY_IGNORED, .dstQueueFamilyIndex = VK_QUEUE_FAMILY_IGNORED, .image = of->image,
        .subresourceRange = {of->aspect, 0, of->shape.mipLevels, 0, of->shape.arrayLayers}};
    if (upload)
        vkCmdPipelineBarrier(commands, VK_PIPELINE_STAGE_ALL_COMMANDS_BIT, VK_PIPELINE_STAGE_TRANSFER_BIT, 0, 0, NULL, 0, NULL, 1, &layout);
    VkBufferImageCopy level = {.imageSubresource = {of->aspect, 0, 0, of->shape.arrayLayers}, .imageExtent = of->shape.extent};
    for (VkExtent3D *size = &level.imageExtent; level.imageSubresource.mipLevel < of->shape.mipLevels; level.imageSubresource.mipLevel++) {
        if (upload)
            vkCmdCopyBufferToImage(commands, of->buffer, of->image, VK_IMAGE_LAYOUT_GENERAL, 1, &level);
        else
            vkCmdCopyImageToBuffer(commands, of->image, VK_IMAGE_LAYOUT_GENERAL, of->buffer, 1, &level);
        level.bufferOffset += (VkDeviceSize)of->texel_size * size->width * size->height * size->depth * of->shape.arrayLayers;
        size->width -= size->width > 1 ? (size->width + 1) / 2 : 0;
        size->height -= size->height > 1 ? (size->height + 1) / 2 : 0;
        size->depth -= size->depth > 1 ? (size->depth + 1) / 2 : 0;
    }
    barrier();
}

typedef struct {
    uint32_t set, binding, element;
    VkDescriptorType type;
    const Resource *resource, *sampler;
    VkDeviceSize offset, size; // a size of 0 reaches to the buffer's end
    VkFormat format;           // of a texel buffer
} Binding;

// A dispatch, or with a vertex shader, a draw of one triangle that the scissor cuts to a rectangle.
typedef struct {
    const uint32_t *code;
    size_t code_size;
    const char *entry;
    const Constant *constants;
    size_t constant_count;
    const Binding *bindings;
    size_t binding_count;
    const uint32_t *push;
    size_t push_count;

    uint32_t groups[3], workgroup[3];
    bool full_subgroups;

    const uint32_t *vertex_code;
    size_t vertex_code_size;
    const Resource *attachments[64];
    VkRect2D rectangle;
} Step;

void write_descriptor(VkDescriptorSet set, const Binding *bound) {
    const Resource *resource = bound->resource;
    VkDescriptorImageInfo image = {.sampler = bound->sampler ? bound->sampler->sampler : VK_NULL_HANDLE, .imageLayout = VK_IMAGE_LAYOUT_GENERAL};
    VkDescriptorBufferInfo buffer = {resource ? resource->buffer : VK_NULL_HANDLE, bound->offset, bound->size ? bound->size : VK_WHOLE_SIZE};
    VkBufferView texels = VK_NULL_HANDLE;
    bool is_uniform = bound->type == VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER, is_storage_image = bound->type == VK_DESCRIPTOR_TYPE_STORAGE_IMAGE;
    need_that(bound->offset % (is_uniform ? limits.minUniformBufferOffsetAlignment : limits.minStorageBufferOffsetAlignment) == 0,
              "a finer alignment of buffer offsets");
    if (bound->format)
        CALL(vkCreateBufferView, device, &(VkBufferViewCreateInfo){S(BUFFER_VIEW_CREATE_INFO), .buffer = resource->buffer,
            .format = bound->format, .range = VK_WHOLE_SIZE}, NULL, &texels);
    if (resource && resource->image)
        image.imageView = view(resource, resource->view_type, is_storage_image ? 1 : resource->shape.mipLevels, resource->shape.arrayLayers);
    vkUpdateDescriptorSets(device, 1, &(VkWriteDescriptorSet){S(WRITE_DESCRIPTOR_SET), .dstSet = set, .dstBinding = bound->binding,
        .dstArrayElement = bound->element, .descriptorCount = 1, .descriptorType = bound->type, .pImageInfo = &image,
        .pBufferInfo = &buffer, .pTexelBufferView = &texels}, 0, NULL);
}

// Binds the step's descriptors, which are in order of set, binding and element, and its push constants.
VkPipelineLayout bind_inputs(const Step *step, VkShaderStageFlags stage, VkPipelineBindPoint point) {
    const Binding *bindings = step->bindings, *end = bindings + step->binding_count;
    uint32_t set_count = step->binding_count ? end[-1].set + 1 : 0;
    need_that(set_count <= limits.maxBoundDescriptorSets && set_count <= 64, "more descriptor sets");
    VkDescriptorSetLayout layouts[64];
    VkDescriptorSet sets[64];
    VkDescriptorSetLayoutBinding slots[step->binding_count + 1];
    VkDescriptorPoolSize amounts[step->binding_count + 1];
    for (uint32_t set = 0; set < set_count; set++) {
        uint32_t count = 0;
        for (const Binding *bound = bindings; bound < end; bound++) {
            if (bound->set != set)
                continue;
            count += !count || slots[count - 1].binding != bound->binding;
            slots[count - 1] = (VkDescriptorSetLayoutBinding){bound->binding, bound->type, bound->element + 1, stage, NULL};
            amounts[count - 1] = (VkDescriptorPoolSize){bound->type, bound->element + 1};
        }
        amounts[count] = (VkDescriptorPoolSize){VK_DESCRIPTOR_TYPE_SAMPLER, 1}; // a pool cannot be empty
        VkDescriptorPool pool;
        CALL(vkCreateDescriptorSetLayout, device, &(VkDescriptorSetLayoutCreateInfo){S(DESCRIPTOR_SET_LAYOUT_CREATE_INFO),
            .bindingCount = count, .pBindings = slots}, NULL, &layouts[set]);
        CALL(vkCreateDescriptorPool, device, &(VkDescriptorPoolCreateInfo){S(DESCRIPTOR_POOL_CREATE_INFO), .maxSets = 1,
            .poolSizeCount = count + 1, .pPoolSizes = amounts}, NULL, &pool);
        CALL(vkAllocateDescriptorSets, device, &(VkDescriptorSetAllocateInfo){S(DESCRIPTOR_SET_ALLOCATE_INFO), .descriptorPool = pool,
            .descriptorSetCount = 1, .pSetLayouts = &layouts[set]}, &sets[set]);
    }
    for (const Binding *bound = bindings; bound < end; bound++)
        write_descriptor(sets[bound->set], bound);

    VkPipelineLayout layout;
    VkPushConstantRange push = {stage, 0, (uint32_t)(4 * step->push_count)};
    CALL(vkCreatePipelineLayout, device, &(VkPipelineLayoutCreateInfo){S(PIPELINE_LAYOUT_CREATE_INFO), .setLayoutCount = set_count,
        .pSetLayouts = layouts, .pushConstantRangeCount = push.size != 0, .pPushConstantRanges = &push}, NULL, &layout);
    if (set_count)
        vkCmdBindDescriptorSets(commands, point, layout, 0, set_count, sets, 0, NULL);
    if (push.size)
        vkCmdPushConstants(commands, layout, stage, 0, push.size, step->push);
    return layout;
}

VkPipelineShaderStageCreateInfo shader(VkShaderStageFlagBits stage, const uint32_t *code, size_t size, const char *entry) {
    VkPipelineShaderStageCreateInfo made = {S(PIPELINE_SHADER_STAGE_CREATE_INFO), .stage = stage, .pName = entry};
    CALL(vkCreateShaderModule, device, &(VkShaderModuleCreateInfo){S(SHADER_MODULE_CREATE_INFO), .codeSize = size, .pCode = code}, NULL, &made.module);
    return made;
}

void dispatch(const Step *step, VkPipelineShaderStageCreateInfo compute) {
    VkPipeline pipeline;
    VkPipelineLayout layout = bind_inputs(step, compute.stage, VK_PIPELINE_BIND_POINT_COMPUTE);
    CALL(vkCreateComputePipelines, device, VK_NULL_HANDLE, 1,
         &(VkComputePipelineCreateInfo){S(COMPUTE_PIPELINE_CREATE_INFO), .stage = compute, .layout = layout}, NULL, &pipeline);
    vkCmdBindPipeline(commands, VK_PIPELINE_BIND_POINT_COMPUTE, pipeline);
    vkCmdDispatch(commands, step->groups[0], step->groups[1], step->groups[2]);
}

void draw(const Step *step, VkPipelineShaderStageCreateInfo fragment) {
    need_that(can_draw, "a graphics queue");
    VkAttachmentDescription descriptions[COUNT(step->attachments)];
    VkAttachmentReference references[COUNT(step->attachments)];
    VkPipelineColorBlendAttachmentState writes[COUNT(step->attachments)];
    VkImageView views[COUNT(step->attachments)];
    VkExtent3D size = {step->rectangle.offset.x + step->rectangle.extent.width, step->rectangle.offset.y + step->rectangle.extent.height, 1};
    uint32_t count = 0;
    for (const Resource *attachment; count < COUNT(step->attachments) && (attachment = step->attachments[count]); count++) {
        descriptions[count] = (VkAttachmentDescription){.format = attachment->shape.format, .samples = VK_SAMPLE_COUNT_1_BIT,
                                                        .initialLayout = VK_IMAGE_LAYOUT_GENERAL, .finalLayout = VK_IMAGE_LAYOUT_GENERAL};
        references[count] = (VkAttachmentReference){count, VK_IMAGE_LAYOUT_GENERAL};
        writes[count] = (VkPipelineColorBlendAttachmentState){.colorWriteMask = 0xf};
        views[count] = view(attachment, VK_IMAGE_VIEW_TYPE_2D, 1, 1);
        size = attachment->shape.extent;
    }
    VkRenderPass pass;
    VkFramebuffer framebuffer;
    VkSubpassDescription subpass = {.colorAttachmentCount = count, .pColorAttachments = references};
    CALL(vkCreateRenderPass, device, &(VkRenderPassCreateInfo){S(RENDER_PASS_CREATE_INFO), .attachmentCount = count,
        .pAttachments = descriptions, .subpassCount = 1, .pSubpasses = &subpass}, NULL, &pass);
    CALL(vkCreateFramebuffer, device, &(VkFramebufferCreateInfo){S(FRAMEBUFFER_CREATE_INFO), .renderPass = pass, .attachmentCount = count,
        .pAttachments = views, .width = size.width, .height = size.height, .layers = 1}, NULL, &framebuffer);

    VkPipelineShaderStageCreateInfo stages[] = {shader(VK_SHADER_STAGE_VERTEX_BIT, step->vertex_code, step->vertex_code_size, "main"), fragment};
    VkViewport viewport = {0, 0, (float)size.width, (float)size.height, 0, 1};
    VkGraphicsPipelineCreateInfo info = {
        S(GRAPHICS_PIPELINE_CREATE_INFO), .stageCount = 2, .pStages = stages, .renderPass = pass,
        .layout = bind_inputs(step, fragment.stage, VK_PIPELINE_BIND_POINT_GRAPHICS),
        .pVertexInputState = &(VkPipelineVertexInputStateCreateInfo){S(PIPELINE_VERTEX_INPUT_STATE_CREATE_INFO)},
        .pInputAssemblyState = &(VkPipelineInputAssemblyStateCreateInfo){S(PIPELINE_INPUT_ASSEMBLY_STATE_CREATE_INFO),
            .topology = VK_PRIMITIVE_TOPOLOGY_TRIANGLE_LIST},
        .pViewportState = &(VkPipelineViewportStateCreateInfo){S(PIPELINE_VIEWPORT_STATE_CREATE_INFO), .viewportCount = 1,
            .pViewports = &viewport, .scissorCount = 1, .pScissors = &step->rectangle},
        .pRasterizationState = &(VkPipelineRasterizationStateCreateInfo){S(PIPELINE_RASTERIZATION_STATE_CREATE_INFO), .lineWidth = 1},
        .pMultisampleState = &(VkPipelineMultisampleStateCreateInfo){S(PIPELINE_MULTISAMPLE_STATE_CREATE_INFO),
            .rasterizationSamples = VK_SAMPLE_COUNT_1_BIT},
        .pColorBlendState = &(VkPipelineColorBlendStateCreateInfo){S(PIPELINE_COLOR_BLEND_STATE_CREATE_INFO), .attachmentCount = count,
            .pAttachments = writes},
    };
    VkPipeline pipeline;
    CALL(vkCreateGraphicsPipelines, device, VK_NULL_HANDLE, 1, &info, NULL, &pipeline);
    vkCmdBeginRenderPass(commands, &(VkRenderPassBeginInfo){S(RENDER_PASS_BEGIN_INFO), .renderPass = pass, .framebuffer = framebuffer,
        .renderArea.extent = {size.width, size.height}}, VK_SUBPASS_CONTENTS_INLINE);
    vkCmdBindPipeline(commands, VK_PIPELINE_BIND_POINT_GRAPHICS, pipeline);
    vkCmdDraw(commands, 3, 1, 0, 0);
    vkCmdEndRenderPass(commands);
}

// Whether to require the subgroup size. It skips where the size matters and the driver would be free to take another.
bool pins_subgroup_size(const Step *step, VkShaderStageFlags stage) {
    need_that(!step->full_subgroups || step->workgroup[0] % subgroup_size == 0, "a subgroup size that divides the workgroup's width");
    if (sizes.minSubgroupSize == sizes.maxSubgroupSize)
        return false;
    uint32_t subgroups = (step->workgroup[0] * step->workgroup[1] * step->workgroup[2] + subgroup_size - 1) / subgroup_size;
    if (sizes.requiredSubgroupSizeStages & stage && subgroups <= sizes.maxComputeWorkgroupSubgroups)
        return true;
    bool is_usual = step->code[1] < 0x10600 && subgroup_size == usual_subgroup_size; // from SPIR-V 1.6 on, it may vary
    need_that(is_usual || !subgroup_size_matters, "a subgroup size that can be pinned in this stage");
    return false;
}

void transfer_images(const Step *step, bool upload) {
    for (size_t i = 0; i < step->binding_count; i++)
        transfer(step->bindings[i].resource, upload);
    for (size_t i = 0; i < COUNT(step->attachments); i++)
        transfer(step->attachments[i], upload);
}

void run(const Step *step) {
    VkShaderStageFlagBits stage = step->vertex_code ? VK_SHADER_STAGE_FRAGMENT_BIT : VK_SHADER_STAGE_COMPUTE_BIT;
    VkPipelineShaderStageCreateInfo tested = shader(stage, step->code, step->code_size, step->entry);
    VkSpecializationMapEntry entries[step->constant_count + 1];
    for (uint32_t i = 0; i < step->constant_count; i++)
        entries[i] = (VkSpecializationMapEntry){step->constants[i].id, i * sizeof(Constant) + offsetof(Constant, bits), step->constants[i].size};
    VkSpecializationInfo specialization = {(uint32_t)step->constant_count, entries, step->constant_count * sizeof(Constant), step->constants};
    VkPipelineShaderStageRequiredSubgroupSizeCreateInfo pin = {S(PIPELINE_SHADER_STAGE_REQUIRED_SUBGROUP_SIZE_CREATE_INFO),
                                                               .requiredSubgroupSize = subgroup_size};
    tested.pSpecializationInfo = step->constant_count ? &specialization : NULL;
    tested.pNext = pins_subgroup_size(step, stage) ? &pin : NULL;
    tested.flags = step->full_subgroups ? VK_PIPELINE_SHADER_STAGE_CREATE_REQUIRE_FULL_SUBGROUPS_BIT : 0;

    CALL(vkBeginCommandBuffer, commands, &(VkCommandBufferBeginInfo){S(COMMAND_BUFFER_BEGIN_INFO)});
    transfer_images(step, true);
    (step->vertex_code ? draw : dispatch)(step, tested);
    barrier();
    transfer_images(step, false);
    CALL(vkEndCommandBuffer, commands);
    CALL(vkQueueSubmit, queue, 1, &(VkSubmitInfo){S(SUBMIT_INFO), .commandBufferCount = 1, .pCommandBuffers = &commands}, VK_NULL_HANDLE);
    CALL(vkQueueWaitIdle, queue);
}
