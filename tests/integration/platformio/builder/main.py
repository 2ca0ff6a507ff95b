from SCons.Script import Default, DefaultEnvironment

CPU = ["-mcpu=cortex-m4", "-mthumb", "-mfloat-abi=softfp"]

env = DefaultEnvironment()
env.Replace(CC="arm-none-eabi-gcc", AR="arm-none-eabi-ar", RANLIB="arm-none-eabi-ranlib")
env.Replace(PROGNAME="firmware", PROGSUFFIX=".elf", LIBS=["gcc"])
env.Append(CCFLAGS=[*CPU, "-Os", "-Wall", "-Wextra", "-Werror", "-ffreestanding"])
env.Append(LINKFLAGS=[*CPU, "-nostdlib"])
Default(env.BuildProgram())
