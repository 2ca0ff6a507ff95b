# app.c as firmware. BUNDLES holds the two bundles, and the board is that of net's example.
add_executable(firmware.elf ../app.c "${BUNDLES}/net/example/startup.c")
target_link_options(firmware.elf PRIVATE -nostdlib -T "${BUNDLES}/net/example/board.ld")
