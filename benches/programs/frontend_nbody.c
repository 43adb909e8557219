// Small structs that are passed by value through small functions.
typedef struct {
  float x, y, z;
} Vector;

static Vector add(Vector a, Vector b) { return (Vector){a.x + b.x, a.y + b.y, a.z + b.z}; }
static Vector scale(Vector a, float s) { return (Vector){a.x * s, a.y * s, a.z * s}; }
static float dot(Vector a, Vector b) { return a.x * b.x + a.y * b.y + a.z * b.z; }

static Vector pull(Vector from, Vector to) {
  Vector distance = add(to, scale(from, -1));
  return scale(distance, 1 / (dot(distance, distance) + 0.01f));
}

void run(Vector *force, const Vector *place) {
  for (int i = 0; i < 200; i++) {
    Vector sum = {0, 0, 0};
    for (int j = 0; j < 200; j++)
      if (j != i)
        sum = add(sum, pull(place[i], place[j]));
    force[i] = sum;
  }
}
