/* The little in which OpenCL and CUDA differ, and what all kernels share. */
#ifdef __OPENCL_VERSION__
typedef ulong bits64;
#define GLOBAL __global
#define LOCAL __local
#define SHARED __local __attribute__((aligned(16)))
#define FUNCTION static inline __attribute__((always_inline))
#define ENTRY __kernel __attribute__((reqd_work_group_size(OAR_GROUP_THREADS, 1, 1)))
#define THREAD ((int)get_local_id(0))
#define GROUP ((int)get_group_id(0))
#define BARRIER() barrier(CLK_LOCAL_MEM_FENCE)
#else
typedef unsigned long long bits64;
#define GLOBAL
#define LOCAL
#define SHARED __shared__ __align__(16)
#define FUNCTION static __device__ __forceinline__
#define ENTRY extern "C" __global__ __launch_bounds__(OAR_GROUP_THREADS)
#define THREAD ((int)threadIdx.x)
#define GROUP ((int)blockIdx.x)
#define BARRIER() __syncthreads()
#endif

#define UNROLL _Pragma("unroll")
#define POSITION (GROUP * OAR_GROUP_THREADS + THREAD)
#define LOWEST_FLOAT (-3.402823466e38f)

/* OpenCL's host cannot add to an address, so each buffer comes with an offset in bytes. */
typedef struct {
  bits64 of[OAR_KERNEL_BUFFERS];
} byte_offsets;

#define KERNEL(name, params)                                                              \
  ENTRY void oar_##name(const params p, const byte_offsets offsets, GLOBAL char *buffer0, \
                        GLOBAL char *buffer1, GLOBAL char *buffer2, GLOBAL char *buffer3, \
                        GLOBAL char *buffer4, GLOBAL char *buffer5)
/* Null where the host gave none. */
#define BUFFER(type, index) ((GLOBAL type *)(buffer##index + offsets.of[index]))

typedef struct {
  int in[OAR_WALK_TENSORS];
} location;

/* Unrolled, so that the walk is read where the driver put it and is never copied. */
FUNCTION location locate(const oar_walk *walk, int position) {
  location at = {{0}};
  UNROLL for (int axis = 0; axis < OAR_WALK_RANK; axis++) {
    if (axis >= walk->rank) break;
    const int rest = axis + 1 < walk->rank ? position / walk->sizes[axis] : 0;
    const int index = position - rest * walk->sizes[axis];
    UNROLL for (int i = 0; i < OAR_WALK_TENSORS; i++) at.in[i] += index * walk->strides[i][axis];
    position = rest;
  }
  return at;
}

/* NaN passes through. */
FUNCTION float bound(float x, float low, float high) {
  x = x < low ? low : x;
  return x > high ? high : x;
}

FUNCTION float sigmoid(float x) { return 1 / (1 + exp(-x)); }

FUNCTION float activate(const oar_epilogue *e, float x) {
  switch (e->kind) {
    case OAR_ACT_CLAMP: x = bound(x, e->a, e->b); break;
    case OAR_ACT_LEAKY_RELU: x = x < 0 ? x * e->a : x; break;
    case OAR_ACT_HARD_SIGMOID: x = bound(x * e->a + e->b, 0, 1); break;
    case OAR_ACT_HARD_SWISH: x *= bound(x * e->a + e->b, 0, 1); break;
    case OAR_ACT_SIGMOID: x = sigmoid(x); break;
    case OAR_ACT_SWISH: x *= sigmoid(x * e->a); break;
    case OAR_ACT_TANH: x = tanh(x); break;
    case OAR_ACT_GELU: x *= 0.5f + 0.5f * erf(x * 0.707106781f); break;
    case OAR_ACT_GELU_TANH: x *= sigmoid(1.595769122f * (x + 0.044715f * x * x * x)); break;
  }
  return e->affine ? x * e->scale + e->shift : x;
}

/* The operations that reductions use too. An extreme is NaN if either side is. */
FUNCTION float combine(int operation, float a, float b) {
  switch (operation) {
    case OAR_MAP_ADD: return a + b;
    case OAR_MAP_MULTIPLY: return a * b;
    case OAR_MAP_MAXIMUM: return a > b || a != a ? a : b;
    default: return a < b || a != a ? a : b;
  }
}
