#define CL_TARGET_OPENCL_VERSION 300
#define CL_USE_DEPRECATED_OPENCL_1_2_APIS
#define CL_USE_DEPRECATED_OPENCL_2_2_APIS
#include <CL/cl.h>

cl_int status;
#define CALL(function, ...) ((status = function(__VA_ARGS__)) ? fail(#function " failed", status) : (void)0)
#define CREATE(made, function, ...) (made = function(__VA_ARGS__, &status), status ? fail(#function " failed", status) : (void)0)

cl_device_id device;
cl_context context;
cl_command_queue queue;

// The answer to a query, followed by zeros. It is all zeros if the device does not know the query.
void *query(cl_device_info name, size_t *size) {
    size_t length = 0;
    bool is_known = !clGetDeviceInfo(device, name, 0, NULL, &length);
    void *answer = calloc((is_known ? length : 0) + 64, 1);
    if (is_known && length)
        CALL(clGetDeviceInfo, device, name, length, answer, NULL);
    if (size)
        *size = is_known ? length : 0;
    return answer;
}

uint64_t number(cl_device_info name) { return *(uint64_t *)query(name, NULL); }

void offer_words(cl_device_info name) {
    for (char *word = strtok(query(name, NULL), " "); word; word = strtok(NULL, " "))
        offer(word, true);
}

// The first device that takes SPIR-V and whose name, or whose platform's, holds `wanted`.
void choose_device(const char *wanted) {
    cl_platform_id platforms[64];
    cl_uint platform_count = 0;
    CALL(clGetPlatformIDs, COUNT(platforms), platforms, &platform_count);
    for (cl_uint p = 0; p < platform_count && p < COUNT(platforms); p++) {
        char platform[1024] = "";
        cl_device_id devices[64];
        cl_uint count = 0;
        clGetPlatformInfo(platforms[p], CL_PLATFORM_NAME, sizeof platform - 1, platform, NULL);
        clGetDeviceIDs(platforms[p], CL_DEVICE_TYPE_ALL, COUNT(devices), devices, &count);
        for (cl_uint d = 0; d < count && d < COUNT(devices); d++) {
            device = devices[d];
            const char *name = query(CL_DEVICE_NAME, NULL);
            if ((strstr(name, wanted) || strstr(platform, wanted)) && strstr(query(CL_DEVICE_IL_VERSION, NULL), "SPIR-V")) {
                printf("Device: %s (%s)\n", name, platform);
                return;
            }
        }
    }
    fail("no OpenCL device that takes SPIR-V has that name", platform_count);
}

void open_device(const char *wanted, const char *const *of_opencl_2, size_t count) {
    choose_device(wanted);
    offer_words(CL_DEVICE_EXTENSIONS);
    offer_words(CL_DEVICE_IL_VERSION);
    size_t size;
    cl_name_version *features = query(CL_DEVICE_OPENCL_C_FEATURES, &size);
    for (size_t i = 0; i < size / sizeof *features; i++)
        offer(features[i].name, true);
    for (size_t i = 0; i < count; i++)
        offer(of_opencl_2[i], !strncmp(query(CL_DEVICE_VERSION, NULL), "OpenCL 2", 8));
    offer("cl_khr_il_program", true);
    offer("__opencl_c_images", number(CL_DEVICE_IMAGE_SUPPORT));
    offer("__opencl_c_subgroups", has("cl_khr_subgroups"));
    offer(number(CL_DEVICE_ADDRESS_BITS) == 64 ? "CL_DEVICE_ADDRESS_BITS/64" : "CL_DEVICE_ADDRESS_BITS/32", true);
    offer("CL_DEVICE_NON_UNIFORM_WORK_GROUP_SUPPORT", number(CL_DEVICE_NON_UNIFORM_WORK_GROUP_SUPPORT));
    offer("CL_FP_DENORM", number(CL_DEVICE_SINGLE_FP_CONFIG) & CL_FP_DENORM);
    offer("CL_FP_DENORM/half", number(0x1033 /* CL_DEVICE_HALF_FP_CONFIG */) & CL_FP_DENORM);
    CREATE(context, clCreateContext, NULL, 1, &device, NULL, NULL);
    CREATE(queue, clCreateCommandQueueWithProperties, context, device, NULL);
}

// A device with cl_khr_spirv_queries lists what it takes. Another needs one of the features that bring it.
void need_capability(cl_uint capability, const char *name, const char *features) {
    size_t size = 0;
    const cl_uint *listed = has("cl_khr_spirv_queries") ? query(0x12BB, &size) : NULL;
    bool found = !listed && has(features);
    for (size_t i = 0; i < size / sizeof *listed; i++)
        found |= listed[i] == capability;
    need_that(found, name);
}

void need_extension(const char *name, const char *features) {
    size_t size = 0;
    const char **listed = has("cl_khr_spirv_queries") ? query(0x12BA, &size) : NULL;
    bool found = !listed && has(features);
    for (size_t i = 0; i < size / sizeof *listed; i++)
        found |= !strcmp(listed[i], name);
    need_that(found, name);
}

// Between steps, the content lives in `bytes`.
typedef struct {
    uint8_t *bytes;
    size_t size, region[3]; // only an image has a region
    cl_mem memory;
    cl_sampler sampler;
} Resource;

Resource buffer(void *data, size_t size) {
    Resource made = {.bytes = data, .size = size};
    CREATE(made.memory, clCreateBuffer, context, CL_MEM_READ_WRITE, size, NULL);
    return made;
}

bool takes_image(cl_mem_flags access, cl_mem_object_type type, cl_image_format format) {
    cl_image_format formats[1024];
    cl_uint count = 0;
    clGetSupportedImageFormats(context, access, type, COUNT(formats), formats, &count);
    for (cl_uint i = 0; i < count && i < COUNT(formats); i++)
        if (!memcmp(&formats[i], &format, sizeof format))
            return true;
    return false;
}

Resource image(void *data, size_t size, cl_image_format format, cl_image_desc shape) {
    bool is_row_array = shape.image_type == CL_MEM_OBJECT_IMAGE1D_ARRAY;
    Resource made = {.bytes = data, .size = size, .region = {shape.image_width, is_row_array ? shape.image_array_size : shape.image_height,
                                                             is_row_array ? 1 : shape.image_depth * shape.image_array_size}};
    cl_mem_flags access = takes_image(CL_MEM_READ_WRITE, shape.image_type, format) ? CL_MEM_READ_WRITE : CL_MEM_READ_ONLY;
    need_that(takes_image(access, shape.image_type, format), "an image format that the device lacks");
    CREATE(made.memory, clCreateImage, context, access, &format, &shape, NULL);
    return made;
}

Resource sampler(cl_bool normalized, cl_addressing_mode addressing, cl_filter_mode filter) {
    Resource made = {0};
    CREATE(made.sampler, clCreateSampler, context, normalized, addressing, filter);
    return made;
}

void transfer(const Resource *of, bool upload) {
    const size_t origin[3] = {0};
    if (!of || !of->memory)
        return;
    else if (of->region[0] && upload)
        CALL(clEnqueueWriteImage, queue, of->memory, CL_TRUE, origin, of->region, 0, 0, of->bytes, 0, NULL, NULL);
    else if (of->region[0])
        CALL(clEnqueueReadImage, queue, of->memory, CL_TRUE, origin, of->region, 0, 0, of->bytes, 0, NULL, NULL);
    else if (upload)
        CALL(clEnqueueWriteBuffer, queue, of->memory, CL_TRUE, 0, of->size, of->bytes, 0, NULL, NULL);
    else
        CALL(clEnqueueReadBuffer, queue, of->memory, CL_TRUE, 0, of->size, of->bytes, 0, NULL, NULL);
}

cl_kernel build(const uint32_t *code, size_t size, const char *entry, const Constant *constants, size_t count) {
    cl_program program;
    CREATE(program, clCreateProgramWithIL, context, code, size);
    for (size_t i = 0; i < count; i++) {
        status = clSetProgramSpecializationConstant(program, constants[i].id, constants[i].size, &constants[i].bits);
        need_that(!status || status == CL_INVALID_SPEC_ID, "specialization constants");
    }
    if ((status = clBuildProgram(program, 1, &device, "", NULL, NULL))) {
        static char text[1 << 20];
        clGetProgramBuildInfo(program, device, CL_PROGRAM_BUILD_LOG, sizeof text - 1, text, NULL);
        puts(text);
        fail("clBuildProgram failed", status);
    }
    cl_kernel kernel;
    CREATE(kernel, clCreateKernel, program, entry);
    return kernel;
}

// A resource; or a value; or with neither, that much local memory.
typedef struct {
    const Resource *resource;
    const void *value;
    size_t size;
} Argument;

typedef struct {
    cl_kernel kernel;
    const Argument *arguments;
    size_t argument_count;
    cl_uint dimensions;
    size_t global[3], local[3], offset[3];
    const uint32_t *subgroup_sizes; // OpenCL cannot pin one, so the driver's choice must be among these
    size_t subgroup_size_count;
} Step;

void run(const Step *step) {
    for (cl_uint i = 0; i < step->argument_count; i++) {
        const Argument *argument = &step->arguments[i];
        transfer(argument->resource, true);
        if (!argument->resource)
            CALL(clSetKernelArg, step->kernel, i, argument->size, argument->value);
        else if (argument->resource->memory)
            CALL(clSetKernelArg, step->kernel, i, sizeof(cl_mem), &argument->resource->memory);
        else
            CALL(clSetKernelArg, step->kernel, i, sizeof(cl_sampler), &argument->resource->sampler);
    }
    size_t most = 0, chosen = 0;
    CALL(clGetKernelWorkGroupInfo, step->kernel, device, CL_KERNEL_WORK_GROUP_SIZE, sizeof most, &most, NULL);
    need_that(step->local[0] * step->local[1] * step->local[2] <= most, "larger workgroups for this kernel");
    bool suits = !step->subgroup_size_count;
    if (!suits)
        clGetKernelSubGroupInfo(step->kernel, device, CL_KERNEL_MAX_SUB_GROUP_SIZE_FOR_NDRANGE, step->dimensions * sizeof(size_t),
                                step->local, sizeof chosen, &chosen, NULL);
    for (size_t i = 0; i < step->subgroup_size_count; i++)
        suits |= step->subgroup_sizes[i] == chosen;
    need_that(suits, "another subgroup size than the driver chose");
    CALL(clEnqueueNDRangeKernel, queue, step->kernel, step->dimensions, step->offset, step->global, step->local, 0, NULL, NULL);
    CALL(clFinish, queue);
    for (size_t i = 0; i < step->argument_count; i++)
        transfer(step->arguments[i].resource, false);
}
