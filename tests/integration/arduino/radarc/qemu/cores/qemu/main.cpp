#include "Arduino.h"

Console Serial;

extern "C" int main() {
    setup();
    loop();
    return 0;
}
