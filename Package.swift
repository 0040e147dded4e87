// swift-tools-version:5.9
import PackageDescription

#if os(Linux)
  // An installed Preheat, which pkg-config finds.
  let library = Target.systemLibrary(name: "CPreheat", path: "platforms/apple/CPreheat", pkgConfig: "preheat-tasks")
#else
  // Made by platforms/apple/make_xcframework.sh.
  let library = Target.binaryTarget(name: "CPreheat", path: "build/apple/CPreheat.xcframework")
#endif

let package = Package(
  name: "Preheat",
  platforms: [.iOS(.v15), .macOS(.v12)],
  products: [
    .library(name: "Preheat", targets: ["Preheat"]),
    .library(name: "PreheatTasks", targets: ["PreheatTasks"]),
  ],
  targets: [
    library,
    .target(
      name: "Preheat",
      dependencies: ["CPreheat"],
      path: "platforms/apple/Preheat",
      resources: [.copy("PrivacyInfo.xcprivacy")],
      linkerSettings: [.linkedLibrary("c++", .when(platforms: [.iOS, .macOS]))]),
    .target(name: "PreheatTasks", dependencies: ["CPreheat", "Preheat"], path: "platforms/apple/PreheatTasks"),
    .testTarget(name: "PreheatTests", dependencies: ["Preheat", "PreheatTasks"], path: "tests/platforms/apple"),
  ]
)
