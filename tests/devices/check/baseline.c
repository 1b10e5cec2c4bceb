/* The same layers in cuBLAS and cuDNN: float32 throughout, channels last, and cuDNN's best
 * algorithm. The inputs are zeros. */
#include "check.h"

#ifdef HAVE_BASELINES
#include <cublas_v2.h>
#include <cuda_runtime_api.h>
#include <cudnn.h>
#include <dlfcn.h>
#include <math.h>
#include <stdio.h>

/* Calls a function of an opened library by its header's name and type. True on success. */
#define QUOTE(name) #name
#define NAME(function) QUOTE(function)
#define CALL(function, ...) \
  (((__typeof__(function) *)dlsym(RTLD_DEFAULT, NAME(function)))(__VA_ARGS__) == 0)

static const float one = 1, zero = 0;

typedef struct {
  layer what;
  void *in, *weights, *out, *workspace;
  cublasHandle_t cublas;
  cudnnHandle_t cudnn;
  cudnnTensorDescriptor_t in_desc, out_desc;
  cudnnFilterDescriptor_t filter;
  cudnnConvolutionDescriptor_t convolution;
  cudnnConvolutionFwdAlgoPerf_t best;
} job;

static bool open_library(const char *stem, int major) {
  char file[64];
  snprintf(file, sizeof file, "lib%s.so.%d", stem, major);
  return dlopen(file, RTLD_NOW | RTLD_GLOBAL);
}

static bool allocate_zeros(void **memory, size_t bytes) {
  return CALL(cudaMalloc, memory, bytes) && CALL(cudaMemset, *memory, 0, bytes);
}

static bool describe_map(cudnnTensorDescriptor_t *desc, int channels, int side) {
  return CALL(cudnnCreateTensorDescriptor, desc) &&
         CALL(cudnnSetTensor4dDescriptor, *desc, CUDNN_TENSOR_NHWC, CUDNN_DATA_FLOAT, 1, channels,
              side, side);
}

static bool prepare_convolution(job *j) {
  const layer l = j->what;
  int found = 0;
  return open_library("cudnn", CUDNN_MAJOR) && CALL(cudnnCreate, &j->cudnn) &&
         describe_map(&j->in_desc, l.in, l.pixels) && describe_map(&j->out_desc, l.out, l.pixels) &&
         CALL(cudnnCreateFilterDescriptor, &j->filter) &&
         CALL(cudnnSetFilter4dDescriptor, j->filter, CUDNN_DATA_FLOAT, CUDNN_TENSOR_NHWC, l.out,
              l.in / l.groups, l.side, l.side) &&
         CALL(cudnnCreateConvolutionDescriptor, &j->convolution) &&
         CALL(cudnnSetConvolution2dDescriptor, j->convolution, l.side / 2, l.side / 2, 1, 1, 1, 1,
              CUDNN_CROSS_CORRELATION, CUDNN_DATA_FLOAT) &&
         CALL(cudnnSetConvolutionGroupCount, j->convolution, l.groups) &&
         CALL(cudnnSetConvolutionMathType, j->convolution, CUDNN_FMA_MATH) &&
         CALL(cudnnFindConvolutionForwardAlgorithm, j->cudnn, j->in_desc, j->filter, j->convolution,
              j->out_desc, 1, &found, &j->best) &&
         found == 1 && allocate_zeros(&j->workspace, j->best.memory + 1);
}

static bool prepare(job *j) {
  const layer l = j->what;
  const size_t pixels = l.side ? l.pixels * l.pixels : l.pixels,
               taps = l.side ? l.side * l.side : 1;
  return allocate_zeros(&j->in, pixels * l.in * sizeof(float)) &&
         allocate_zeros(&j->out, pixels * l.out * sizeof(float)) &&
         allocate_zeros(&j->weights, taps * l.in / l.groups * l.out * sizeof(float)) &&
         (l.side ? prepare_convolution(j)
                 : open_library("cublas", CUBLAS_VER_MAJOR) && CALL(cublasCreate, &j->cublas));
}

static bool run(const job *j) {
  const layer l = j->what;
  const bool queued = l.side
                          ? CALL(cudnnConvolutionForward, j->cudnn, &one, j->in_desc, j->in,
                                 j->filter, j->weights, j->convolution, j->best.algo, j->workspace,
                                 j->best.memory, &zero, j->out_desc, j->out)
                          : CALL(cublasSgemm, j->cublas, CUBLAS_OP_N, CUBLAS_OP_N, l.out, l.pixels,
                                 l.in, &one, j->weights, l.out, j->in, l.in, &zero, j->out, l.out);
  return queued && CALL(cudaStreamSynchronize, NULL);
}

/* What it takes is left to the end of the program. */
double time_baseline(layer what, int device) {
  job j = {what};
  if (!open_library("cudart", CUDART_VERSION / 1000) || !CALL(cudaSetDevice, device) ||
      !prepare(&j))
    return 0;
  double least = INFINITY;
  for (int i = 0; i < TIMED_RUNS; i++) {
    const double start = now();
    if (!run(&j)) return 0;
    least = fmin(least, now() - start);
  }
  return least;
}

#else

double time_baseline(layer what, int device) {
  (void)what;
  (void)device;
  return 0;
}

#endif
