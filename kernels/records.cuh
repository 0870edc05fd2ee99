// The mask tracker's records. gputrack/backends/records.py lists their fields.
struct Settings {
    float SETTINGS_FIELDS;
};
struct Measures {
    float MEASURES_FIELDS;
};
struct Weights {
    float WEIGHTS_FIELDS;
};
