# Tests Preheat where .ci/run cannot: on real Arm cores, on macOS, and with Android's NDK.
#
# This workflow has not been run. It has only been checked with actionlint, so expect to adjust it at its first run.
name: Test

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

env:
  CMAKE_GENERATOR: Ninja

jobs:
  checks:
    name: All of .ci/run, on Debian 12
    runs-on: ubuntu-24.04
    container: debian:12
    timeout-minutes: 90
    steps:
      - name: Install what the checkout and micromamba need
        run: apt-get update && apt-get install --yes --no-install-recommends bzip2 ca-certificates git
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - name: Run the checks
        run: |
          git config --global --add safe.directory "$GITHUB_WORKSPACE"
          .ci/run

  arm-linux:
    name: Arm Linux
    runs-on: ubuntu-24.04-arm
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - name: Install the tools
        run: sudo apt-get update && sudo apt-get install --yes ninja-build python3-dev python3-venv
      - name: Build and run all tests
        run: cmake --workflow --preset test
      - name: Show the CPU features and a profile
        run: build/release/preheat bench examples/digits/model.pte --profile

  macos:
    name: macOS, iOS and Swift
    runs-on: macos-15
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - name: Install the tools
        run: brew install ninja
      - name: Build and run all tests
        run: cmake --workflow --preset test
      - name: Make the XCFramework
        run: |
          platforms/apple/make_xcframework.sh
          test -s build/apple/CPreheat.xcframework/Licenses/xnnpack/LICENSE
      - name: Test the Swift package
        run: swift test

  android:
    name: Android, with the NDK
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-java@v4
        with:
          distribution: temurin
          java-version: "17"
      - uses: gradle/actions/setup-gradle@v4
        with:
          gradle-version: "8.9"
      - name: Install the SDK's packages that platforms/android/build.gradle.kts needs
        run: |
          "$ANDROID_HOME/cmdline-tools/latest/bin/sdkmanager" \
            "platforms;android-35" "build-tools;34.0.0" "ndk;28.1.13356709" "cmake;3.31.6"
      - name: Build the AAR
        run: gradle -p platforms/android assembleRelease
      - name: Check that it holds each library, and the licences
        run: |
          unzip -l platforms/android/build/outputs/aar/preheat-release.aar \
            jni/arm64-v8a/libpreheat_jni.so jni/armeabi-v7a/libpreheat_jni.so jni/x86_64/libpreheat_jni.so \
            assets/preheat/licenses/xnnpack/LICENSE | grep ' 4 files$'
      - uses: actions/upload-artifact@v4
        with:
          name: preheat-aar
          path: platforms/android/build/outputs/aar/preheat-release.aar
