# Every third-party source, pinned twice: by upstream revision, and by the SHA-256 of Debian's tarball of it.
# preheat_pin(<name> <GitHub repository> <revision> <path under Debian's pool/main> <SHA-256> [<path> <SHA-256>]...)

preheat_pin(xnnpack google/XNNPACK 4ea82e595b36106653175dcb04b2aa532660d0d8
  x/xnnpack/xnnpack_0.0~git20241108.4ea82e5.orig.tar.xz
  90bde2caef0f880f627bab0dc805a86c4b8070cd98e3243db3046ab3f3be1a99)

# The first tarball is in Debian unstable, which drops old versions. The second, five months older, is Debian 13's.
preheat_pin(cpuinfo pytorch/cpuinfo 877328f188a3c7d1fa855871a278eb48d530c4c0
  c/cpuinfo/cpuinfo_0.0~git20250905.877328f.orig.tar.xz
  557ca404a3836b9f335a3a06b65ff9fe9dbaaefab7fb5c0185f53d9f33615a10
  c/cpuinfo/cpuinfo_0.0~git20250327.39ea79a.orig.tar.xz
  2a10028948f7f0663c56cc34405484391ee3d7ccdf09fe51d73897937b99d9d4)

preheat_pin(pthreadpool Maratyszcza/pthreadpool 560c60d342a76076f0557a3946924c6478470044
  p/pthreadpool/pthreadpool_0.0~git20240616.560c60d.orig.tar.xz
  4cc3cbd933b28131d2a34edc54f76af9fb41bc490af5eae1a5bd3cd07ea90708)

preheat_pin(fxdiv Maratyszcza/FXdiv b408327ac2a15ec3e43352421954f5b1967701d1
  f/fxdiv/fxdiv_0.0~git20200417.b408327.orig.tar.xz
  7953482badaf4cb34026c3487c257b8e4ab2df061c019bd6fabbbc12ad52c44b)

preheat_pin(flatbuffers google/flatbuffers v23.5.26
  f/flatbuffers/flatbuffers_23.5.26+dfsg.orig.tar.xz
  0d309fd2c47bbbebd450e68d1419c336d53d1b8f5ce47e1f1f7f28f452fc6f3b)

preheat_pin(xxhash Cyan4973/xxHash e626a72bc2321cd320e953a0ccf1584cad60f363
  x/xxhash/xxhash_0.8.3.orig.tar.gz
  aae608dfe8213dfd05d909a57718ef82f30722c392344583d3f39050c7f29a80)

preheat_pin(zlib madler/zlib 51b7f2abdade71cd9bb0e7a373ef2610ec6f9daf
  z/zlib/zlib_1.3.dfsg+really1.3.1.orig.tar.gz
  60dd315c07f616887caa029408308a018ace66e3d142726a97db164b3b8f69fb)

preheat_pin(cli11 CLIUtils/CLI11 f4d0731cebb123ff0ace712c099dffbcd2c58e5a
  c/cli11/cli11_2.4.1+ds.orig.tar.xz
  0b8fbf2398875f15f30a675c7f412123a2aaa38df2863e991de72004fd5f1292)

preheat_pin(json nlohmann/json 9cca280a4d0ccf0c08f47a99aa71d1b0e52f8d03
  n/nlohmann-json3/nlohmann-json3_3.11.3.orig.tar.gz
  0d8ef5af7f9794e3263480193c491549b2ba6cc74bb018906202ada498a79406)

preheat_pin(pcre2 PCRE2Project/pcre2 pcre2-10.46
  p/pcre2/pcre2_10.46.orig.tar.gz
  8d28d7f2c3b970c3a4bf3776bcbb5adfc923183ce74bc8df1ebaad8c1985bd07)

preheat_pin(utf8proc JuliaStrings/utf8proc v2.9.0
  u/utf8proc/utf8proc_2.9.0.orig.tar.gz
  18c1626e9fc5a2e192311e36b3010bfc698078f692888940f1fa150547abb0c1)

preheat_pin(googletest google/googletest 6910c9d9165801d8827d628cb72eb7ea9dd538c5
  g/googletest/googletest_1.16.0.orig.tar.gz
  2f54382b5d13d6cd0be2afc524f1e510d37f8ba78c2d439c5bea64ef37e30d01)
