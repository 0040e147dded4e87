name: preheat
build:
  cmake: zephyr
  kconfig: zephyr/Kconfig
