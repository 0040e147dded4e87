// This program fails an allocation inside the library, which must catch the exception. That shows that hiding the
// library's symbols has kept its unwind tables.
#include <preheat/preheat.h>

#include <cstdlib>
#include <new>

static int allocations_left = -1;

void* operator new(std::size_t bytes) {
  if (allocations_left >= 0 && allocations_left-- == 0) throw std::bad_alloc();
  return std::malloc(bytes);
}
void operator delete(void* block) noexcept { std::free(block); }
void operator delete(void* block, std::size_t /*bytes*/) noexcept { std::free(block); }

int main(int /*argc*/, char** argv) {
  preheat_model* model = nullptr;
  allocations_left = 3;
  return preheat_open(argv[1], nullptr, &model) == PREHEAT_OUT_OF_MEMORY ? 0 : 1;
}
