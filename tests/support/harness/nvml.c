// A stand-in libnvidia-ml.so.1 with four GPUs. NVML_FAULT=KIND:INDEX gives one of them a fault.
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { kOk = 0, kDriverNotLoaded = 9, kGpuIsLost = 15, kRecoveryAction = 230 };

struct FieldValue {
  unsigned field, scope;
  long long timestamp, latency;
  unsigned type, status;
  unsigned long long value;
};

// A handle is wider than an int, as a real one is.
static const uintptr_t kFirstHandle = (uintptr_t)1 << 40;

static int has(const char* kind, uintptr_t device) {
  char wanted[64];
  snprintf(wanted, sizeof wanted, "%s:%u", kind, (unsigned)(device - kFirstHandle));
  if (device < kFirstHandle) abort();
  return getenv("NVML_FAULT") && strcmp(getenv("NVML_FAULT"), wanted) == 0;
}

int nvmlInit_v2(void) { return has("unloaded", kFirstHandle) ? kDriverNotLoaded : kOk; }

int nvmlDeviceGetCount_v2(unsigned* count) {
  *count = 4;
  return kOk;
}

int nvmlDeviceGetHandleByIndex_v2(unsigned index, uintptr_t* device) {
  *device = kFirstHandle + index;
  return has("lost", *device) ? kGpuIsLost : kOk;
}

int nvmlDeviceGetUUID(uintptr_t device, char* uuid, unsigned size) {
  snprintf(uuid, size, "GPU-%04xc0de-1111-2222-3333-444455556666", (unsigned)device);
  return kOk;
}

// Every GPU has had errors in its lifetime.
int nvmlDeviceGetTotalEccErrors(uintptr_t device, int is_uncorrected, int is_lifetime,
                                unsigned long long* count) {
  *count = !is_uncorrected || is_lifetime ? 7 : has("ecc", device) || has("contained", device);
  return kOk;
}

int nvmlDeviceGetRemappedRows(uintptr_t device, unsigned* corrected, unsigned* uncorrected,
                              unsigned* is_pending, unsigned* has_failed) {
  *corrected = *uncorrected = 2;
  *is_pending = has("ecc", device);
  *has_failed = has("remap", device);
  return kOk;
}

int nvmlDeviceGetFieldValues(uintptr_t device, int count, struct FieldValue* values) {
  if (count != 1 || values->field != kRecoveryAction) abort();
  values->status = kOk;
  values->value = has("reset", device) ? 1 : has("reboot", device) ? 2 : 0;
  return kOk;
}
