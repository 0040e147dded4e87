plugins {
    id("com.android.library") version "8.7.3"
    `maven-publish`
}

group = "org.preheat"
version = Regex("""#define PREHEAT_VERSION_(?:MAJOR|MINOR|PATCH) (\d+)""")
    .findAll(file("../../api/include/preheat/version.h").readText())
    .joinToString(".") { it.groupValues[1] }

// The native build fetches the dependencies, and copies their licences into this folder.
val licenses = layout.buildDirectory.dir("licenses")

android {
    namespace = "org.preheat"
    compileSdk = 35
    ndkVersion = "28.1.13356709"

    defaultConfig {
        minSdk = 24
        consumerProguardFiles("consumer-rules.pro")
        ndk {
            abiFilters += providers.gradleProperty("preheat.abis").getOrElse("arm64-v8a,armeabi-v7a,x86_64").split(",")
        }
        externalNativeBuild {
            cmake {
                // The library is optimized in a debug app too. Its C++ runtime is linked in and hidden, so that it cannot
                // clash with the app's.
                arguments += listOf("-DCMAKE_BUILD_TYPE=Release", "-DANDROID_STL=c++_static")
                arguments += "-DPREHEAT_LICENSES_DIR=${licenses.get().asFile.invariantSeparatorsPath}"
                targets += "preheat_jni"
                val hasTasks = providers.gradleProperty("preheat.tasks").getOrElse("true").toBoolean()
                arguments += "-DPREHEAT_TASKS=$hasTasks"
                if (hasTasks) targets += "preheat_tasks_jni"
            }
        }
    }
    externalNativeBuild {
        cmake {
            path = file("CMakeLists.txt")
            version = "3.25.0+"
        }
    }
    compileOptions {
        sourceCompatibility = JavaVersion.VERSION_1_8
        targetCompatibility = JavaVersion.VERSION_1_8
    }
    publishing {
        singleVariant("release") { withSourcesJar() }
    }
}

// The licences become assets, so that every app that uses the AAR ships them, under preheat/licenses.
abstract class AddLicenses : DefaultTask() {
    @get:InputDirectory abstract val source: DirectoryProperty
    @get:OutputDirectory abstract val assets: DirectoryProperty

    @TaskAction
    fun copy() {
        val folder = assets.dir("preheat/licenses").get().asFile
        folder.deleteRecursively()
        source.get().asFile.copyRecursively(folder)
    }
}

androidComponents {
    onVariants { variant ->
        val name = variant.name.replaceFirstChar { it.uppercase() }
        val task = tasks.register<AddLicenses>("add${name}Licenses") {
            dependsOn("externalNativeBuild$name")
            source.set(licenses)
        }
        checkNotNull(variant.sources.assets).addGeneratedSourceDirectory(task, AddLicenses::assets)
    }
}

publishing {
    publications {
        register<MavenPublication>("release") {
            afterEvaluate { from(components["release"]) }
        }
    }
}
