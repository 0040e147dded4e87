# What the JNI library finds by name. It registers every native method as it loads, so none may be removed.
-keep class org.preheat.Native { *; }
-keep class org.preheat.Native$* { *; }
-keep class org.preheat.TasksNative { *; }
-keep class org.preheat.Settings { <fields>; }
