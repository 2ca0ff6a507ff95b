/* Leaf and reconstruction errors to a person, or to nobody known. */
#include "head_window.h"

/* The person whom this one frame shows, or UNKNOWN. */
static uint32_t identify(const params *settings, const uint64_t errors[1 + 2 * CLASSES]) {
    const uint64_t common = errors[0], *whole = errors + 1, *leaf = whole + CLASSES;
    uint32_t best = 0;
    bool known = false;
    for (uint32_t c = 0; c < CLASSES; c++) {
        known |= common + leaf[c] <= settings->thresholds[c];
        if (whole[c] + leaf[c] < whole[best] + leaf[best]) best = c;
    }
    /* Noise can leave the leaves with little to get wrong, but no decoder can rebuild it. */
    return known && whole[best] <= settings->main_limits[best] ? best : (uint32_t)UNKNOWN;
}

status PUBLIC(decide)(state *s, scratch *memory, const params *settings, verdict *out) {
    const window *latest = &memory->window;
    if (!take_latest(s, &memory->window, &out->skipped)) return NOT_READY;
    out->frame = latest->frame;
    out->contrast = latest->contrast;
    PUBLIC(score)(memory, out->errors);

    const bool has_face = !latest->fault && latest->contrast >= settings->min_contrast;
    const uint32_t person = has_face ? identify(settings, out->errors) : (uint32_t)UNKNOWN;
    out->accepted = person == UNKNOWN ? 0 : UINT32_C(1) << person;
    /* Frames that were never judged vote for nobody. */
    const bool forget = latest->fault || out->skipped >= 31;
    for (uint32_t c = 0; c < CLASSES; c++) {
        s->votes[c] = (forget ? 0 : s->votes[c] << (out->skipped + 1)) | (c == person);
    }
    uint32_t votes = 0;
    for (uint32_t age = 0; person != UNKNOWN && age < settings->vote_frames && age < 32; age++) {
        votes += s->votes[person] >> age & 1;
    }
    out->label = latest->fault ? (uint32_t)SENSOR_FAULT : votes >= settings->votes_needed ? person : (uint32_t)UNKNOWN;
    return SUCCESS;
}
