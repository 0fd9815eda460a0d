<!DOCTYPE html>
<head><?php wp_head(); ?></head>
<body <?php body_class(); ?>>
<?php
while (have_posts()) {
    the_post();
    the_title('<h2><a href="' . esc_url(get_permalink()) . '">', '</a></h2>');
    the_content();
}
if (get_query_var('fault') === 'slow-template') {
    for ($i = $sum = 0; $i < 2000000; $i++) { $sum = ($sum * 31 + $i) % 1009; } // fault: slow-template
}
wp_footer();
echo '<footer>shop</footer>';
