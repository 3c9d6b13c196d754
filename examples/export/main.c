// Runs an exported kernel on an NVIDIA GPU. docs/export.md has the commands.

#include "saxpy.h"

#include <cuda.h>
#include <stdio.h>
#include <stdlib.h>

enum { count = 100000, block = 1024 };

static void require(const char *error) {
  if (error) {
    fprintf(stderr, "saxpy: %s\n", error);
    exit(2);
  }
}

static void check(CUresult status) {
  const char *error = NULL;
  if (status)
    cuGetErrorString(status, &error);
  require(error);
}

static tilewright_array upload(const float *values) {
  CUdeviceptr address;
  check(cuMemAlloc(&address, count * sizeof(float)));
  check(cuMemcpyHtoD(address, values, count * sizeof(float)));
  return (tilewright_array){(void *)address, count * sizeof(float)};
}

int main(void) {
  static float x[count], y[count];
  for (int i = 0; i < count; ++i) {
    x[i] = (float)i;
    y[i] = 1;
  }

  saxpy_kernel *kernel;
  require(saxpy_load(&kernel));
  saxpy_arguments arguments = {
      .a = 2, .x = upload(x), .y = upload(y), .n = count};
  require(saxpy_launch(kernel, NULL, (count + block - 1) / block, 1, 1,
                       &arguments));
  check(cuMemcpyDtoH(y, (CUdeviceptr)arguments.y.data, sizeof y));
  saxpy_unload(kernel);

  int right = 0;
  for (int i = 0; i < count; ++i)
    right += y[i] == 2 * x[i] + 1;
  printf("%d of %d are right\n", right, count);
  return right != count;
}
