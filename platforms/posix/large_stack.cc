#include "support/large_stack.h"

#include <pthread.h>

#include <exception>

namespace preheat {

void RunOnLargeStack(const std::function<void()>& work) {
  constexpr size_t kStackBytes = 8 << 20;  // Only the pages that are touched take memory.
  struct Task {
    const std::function<void()>& work;
    std::exception_ptr thrown;
  } task{work, nullptr};
  const auto run = [](void* context) -> void* {
    Task& started = *static_cast<Task*>(context);
    try {
      started.work();
    } catch (...) {
      started.thrown = std::current_exception();
    }
    return nullptr;
  };
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, kStackBytes);
  pthread_t thread;
  if (pthread_create(&thread, &attributes, run, &task) == 0) {
    pthread_join(thread, nullptr);
  } else {
    run(&task);  // A process that may not start threads has only its own stack.
  }
  pthread_attr_destroy(&attributes);
  if (task.thrown) std::rethrow_exception(task.thrown);
}

}  // namespace preheat
