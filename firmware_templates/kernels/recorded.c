/* Follows a front end, for feature extraction alone: frames as recordings store them. */
void PUBLIC(push_recorded)(state *s, const uint16_t *frames, size_t count) {
    uint16_t chirp[SAMPLES * RX];
    for (; count--; frames += RX * CHIRPS * SAMPLES) {
        for (int c = 0; c < CHIRPS; c++) {
            for (int n = 0; n < SAMPLES; n++) {
                for (int rx = 0; rx < RX; rx++) {
                    chirp[n * RX + rx] = frames[(rx * CHIRPS + c) * SAMPLES + n];
                }
            }
            PUBLIC(push)(s, chirp, SAMPLES * RX);
        }
    }
}
