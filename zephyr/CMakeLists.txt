# Preheat as a Zephyr module. Zephyr keeps all compiler flags on the target zephyr_interface.
if(CONFIG_PREHEAT)
  add_library(preheat_zephyr INTERFACE)
  target_link_libraries(preheat_zephyr INTERFACE zephyr_interface)
  add_dependencies(preheat_zephyr zephyr_generated_headers)
  set(PREHEAT_FLAGS_FROM preheat_zephyr CACHE INTERNAL "")
  add_subdirectory(.. preheat)
endif()
