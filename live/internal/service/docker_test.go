//go:build servers && docker

package service_test

import (
	"fmt"
	"os"
	"os/exec"
	"testing"
)

func TestDockerImageIsKilledAndStartedAgain(t *testing.T) {
	t.Parallel()
	const script = `CGO_ENABLED=0 go build -o "$2/shop" "$3/shop" &&
tar -C "$2" -c shop | docker import --change 'CMD ["/shop", "-fix=unawaited-send"]' - "$1"`
	image := fmt.Sprint("commitgap-shop:", os.Getpid())
	if output, err := exec.Command("sh", "-c", script, "sh", image, t.TempDir(), servicesDir).CombinedOutput(); err != nil {
		t.Fatalf("making the image: %v\n%s", err, output)
	}
	t.Cleanup(func() { requireNoError(t, exec.Command("docker", "image", "rm", "--force", image).Run()) })
	witness, err := os.ReadFile(servicesDir + "/witnesses/unawaited-send.yaml")
	requireNoError(t, err)
	c := loadShop(t, "-", longTimeout, "run: [target/shop, -]", "image: "+image).requireViolations(t, string(witness))
	if c.Metrics.Delivered != 1 {
		t.Errorf("%d messages were delivered, expected 1", c.Metrics.Delivered)
	}
}
