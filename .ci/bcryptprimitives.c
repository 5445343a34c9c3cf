// Polars needs this one function of Windows 10, which Wine 8 lacks.
unsigned char SystemFunction036(void* bytes, unsigned long count);  // RtlGenRandom

__declspec(dllexport) int ProcessPrng(void* bytes, unsigned long long count) {
  return SystemFunction036(bytes, (unsigned long)count);
}
