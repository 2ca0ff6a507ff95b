#pragma once

#define min(a, b) ((a) < (b) ? (a) : (b))

extern "C" void board_print(const char *text);

struct Console {
    void begin(unsigned long) {}
    void print(const char *text) { board_print(text); }
    void print(unsigned long) { board_print("some"); }
    void println(const char *text) { board_print(text), board_print("\n"); }
};
extern Console Serial;

inline unsigned long millis() { return 0; }
inline void delay(unsigned long) {}

void setup();
void loop();
