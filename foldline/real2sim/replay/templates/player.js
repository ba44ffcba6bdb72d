// An episode's panels are all one video, so they cannot drift apart. Frame n of it is point n of each chart.
for (const episode of document.querySelectorAll(".episode:has(video)")) {
  const [video, button, slider, clock] = ["video", "button", "input", ".clock"].map((s) => episode.querySelector(s));
  const [times, rows] = [episode.dataset.times.split(" "), episode.dataset.rows.split(" ")];
  const charts = [...episode.querySelectorAll("svg")];
  const last = rows.length - 1;

  const show = () => {
    const frame = Math.min(Math.floor((video.currentTime / video.duration) * rows.length) || 0, last);
    slider.value = frame;
    clock.value = `${Number(times[frame]).toFixed(1)} s, row ${rows[frame]}`;
    button.textContent = video.paused ? "Play" : "Pause";
    for (const chart of charts) {
      chart.querySelector(".cursor").setAttribute("d", `M${(100 * frame) / (last || 1)} 0V100`);
      for (const kind of ["arm", "object"]) {
        chart.closest("figure").querySelector(`.now-${kind}`).value = chart.dataset[kind].split(" ")[frame];
      }
    }
  };
  const follow = () => {
    show();
    if (!video.paused) requestAnimationFrame(follow);
  };
  const seek = (frame) => {
    video.pause();
    if (video.duration) video.currentTime = ((frame + 0.5) / rows.length) * video.duration;
    show();
  };

  // A pause rejects a play that has not yet begun, which is no fault.
  button.onclick = video.onclick = () => (video.paused ? video.play().catch(show) : video.pause());
  video.onplay = follow;
  video.onpause = video.onseeked = show;
  slider.oninput = () => seek(Number(slider.value));
  episode.ontoggle = () => {
    if (!episode.open) video.pause();
    else if (video.preload === "none") {
      video.preload = "auto";
      video.load();
    }
  };
  for (const chart of charts) {
    chart.onclick = (event) => {
      const box = chart.getBoundingClientRect();
      seek(Math.round(((event.clientX - box.left) / box.width) * last));
    };
  }
}
